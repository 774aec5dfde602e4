"""The Mephisto blueprint of every protocol: a unit is one paid page."""

from dataclasses import dataclass

from mephisto.abstractions.blueprint import Blueprint, BlueprintArgs
from mephisto.abstractions.blueprints.abstract.static_task.static_agent_state import (
    StaticAgentState,
)
from mephisto.data_model.assignment import InitializationData
from mephisto.operations.registry import register_mephisto_abstraction


@dataclass
class StudyBlueprintArgs(BlueprintArgs):
    _blueprint_type: str = "cdg_parlai_study"


@register_mephisto_abstraction()
class StudyBlueprint(Blueprint):
    ArgsClass = StudyBlueprintArgs
    AgentStateClass = StaticAgentState
    BLUEPRINT_TYPE = "cdg_parlai_study"

    def get_initialization_data(self) -> list[InitializationData]:
        """A unit names no page: which one a rater needs is known only when they come."""
        return [InitializationData(shared={}, unit_data=[{}])]
