"""The routes for each kind of caller: programs, visitors and the owner."""
