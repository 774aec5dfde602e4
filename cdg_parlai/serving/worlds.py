"""Chat worlds for our tasks. ParlAI derives a world's name from the teacher's."""

from importlib import import_module

from parlai.tasks.self_chat.worlds import SelfChatWorld


def __getattr__(name: str) -> type:
    if name.startswith("Interactive"):
        return import_module("cdg_parlai.serving.terminal").ChatWorld
    if name.startswith("SelfChat"):
        return SelfChatWorld
    raise AttributeError(name)
