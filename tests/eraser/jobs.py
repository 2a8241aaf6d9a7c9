"""Runs the eraser's training in the test's own process, which saves a job's imports."""

from playsmith.eraser import build_dataset
from playsmith.v1.eraser_pb2 import TrainingOptions
from playsmith.v1.jobs_pb2 import Job, JobRequest
from playsmith_server.storage.file_store import FileStore
from playsmith_server.tasks.eraser.training import train_model
from playsmith_server.training.context import TrainingContext
from playsmith_server.training.dataset import UploadedDataset
from playsmith_server.training.job_directory import JobDirectory


def run_training(home_directory, pair_directory, architecture, base_model=None, **options):
    """Return the TrainedModel, its curves and the job's warnings."""
    dataset, file_store = build_dataset(pair_directory), FileStore(home_directory)
    for file in dataset.files:
        path = file_store.get_path(file.digest)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(dataset.iterate_chunks(file.digest)))
    job = Job()
    context = TrainingContext(
        JobDirectory(home_directory), JobRequest(architecture=architecture), job, base_model
    )
    model = train_model(UploadedDataset(dataset.files, file_store), TrainingOptions(**options), context)
    return model, context.curves, job.warnings
