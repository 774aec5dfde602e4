"""Presets for `-o cdg_parlai/...`, installed as `cdg_parlai.opt_presets`."""
