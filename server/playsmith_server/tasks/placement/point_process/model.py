"""The parameters of a trained point process, and their stored form."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from playsmith.arrays import Array
from playsmith_server.storage.model_format import StoredModel
from playsmith_server.tasks.placement.point_process.assets import AssetTable
from playsmith_server.tasks.placement.point_process.density import DensityCalibration
from playsmith_server.tasks.placement.point_process.intensity import FeatureScaler, IntensityEnsemble
from playsmith_server.tasks.placement.point_process.materials import MaterialTable
from playsmith_server.tasks.placement.point_process.spacing import SpacingTable
from playsmith_server.tasks.placement.point_process.structures import StructureTable
from playsmith_server.tasks.placement.point_process.vocabulary import Vocabulary

ARCHITECTURE_REVISION = 1

# The fields of PointProcess that are named tuples of arrays.
_STAGE_TYPES: dict[str, Any] = {
    "materials": MaterialTable,
    "scaler": FeatureScaler,
    "intensity": IntensityEnsemble,
    "density": DensityCalibration,
    "spacing": SpacingTable,
    "assets": AssetTable,
    "structures": StructureTable,
}


@dataclass(frozen=True)
class PointProcess:
    # In metres.
    cell_size: float
    # Whether altitude was learnt relative to a water level.
    has_water: bool
    vocabulary: Vocabulary
    materials: MaterialTable
    scaler: FeatureScaler
    intensity: IntensityEnsemble
    density: DensityCalibration
    spacing: SpacingTable
    assets: AssetTable
    structures: StructureTable

    @classmethod
    def load(cls, stored_model: StoredModel) -> Self:
        stored_model.check_revision(ARCHITECTURE_REVISION)
        config, weights = stored_model.config, stored_model.load_weights()
        stages = {
            stage: stage_type(*(weights[f"{stage}.{field}"] for field in stage_type._fields))
            for stage, stage_type in _STAGE_TYPES.items()
        }
        return cls(config["cell_size"], config["has_water"], Vocabulary(**config["vocabulary"]), **stages)

    def export_config(self) -> dict[str, Any]:
        vocabulary = dataclasses.asdict(self.vocabulary)
        return {"cell_size": self.cell_size, "has_water": self.has_water, "vocabulary": vocabulary}

    def export_weights(self) -> dict[str, Array]:
        stages = ((stage, getattr(self, stage)._asdict()) for stage in _STAGE_TYPES)
        return {f"{stage}.{field}": array for stage, arrays in stages for field, array in arrays.items()}
