"""Which folder a mission flies in, when it is new and when it is resumed.

Paid results are never overwritten, and neither is a finished run that is replayed: its journal is copied to
the replay's folder. The copy has the same tag, so the two find each other's jobs and share one cap.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from flightsw import InputError
from flightsw_ground.archive.folder import check_free, derive_files, new_folder
from flightsw_ground.archive.layout import ARCHIVE
from flightsw_ground.archive.run import Run
from flightsw_ground.qpu.commands import is_finished
from flightsw_ground.qpu.journal import FILE_NAME, Journal
from flightsw_ground.qpu.ledger import Diverged
from flightsw_ground.scenario.layers import Source


def choose_folder(out: Path | None, earlier: Run | None, *, overwrite: bool, in_sweep: bool) -> Path | None:
    """The folder, checked, or None for a new one. A sweep's run may meet its own journal again."""
    if earlier and out is None and not is_finished(earlier):
        return earlier.folder
    if out is None:
        return None
    is_own = in_sweep or (earlier is not None and out.resolve() == earlier.folder.resolve())
    if not is_own and (out / FILE_NAME).exists():
        with closing(Journal(out)) as journal:
            if journal.jobs():
                raise InputError(
                    f"{out} has paid QPU jobs, which are never overwritten. "
                    "Go on with --resume, or choose another folder with --out."
                )
    if not overwrite and not (is_own and earlier and not is_finished(earlier)):
        check_free(out)
    return out.absolute()


@contextmanager
def making_folder(chosen: Path | None, scenario: Source, earlier: Run | None) -> Iterator[Path]:
    """A run that is refused before launch leaves nothing behind."""
    is_new = chosen is None or not chosen.exists()
    folder = chosen or new_folder("replay" if earlier else scenario)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another folder with --out.") from error
    is_replay = earlier is not None and folder.resolve() != earlier.folder.resolve()
    # The archive has the only copy of the scenario that fits the journal.
    kept = (folder / ARCHIVE).read_bytes() if earlier and not is_replay else None
    try:
        if earlier and is_replay and (earlier.folder / FILE_NAME).exists():
            with closing(Journal(earlier.folder)) as journal:
                journal.copy_to(folder)
        yield folder
    except Diverged:
        if kept:
            (draft := folder / f".{ARCHIVE}.kept").write_bytes(kept)
            draft.replace(folder / ARCHIVE)
            derive_files(Run(folder))
        raise
    finally:
        if is_replay and not (folder / ARCHIVE).exists():
            (folder / FILE_NAME).unlink(missing_ok=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()
