"""Where the files that come with the package are."""

from pathlib import Path


def workflow_folder() -> Path:
    """Holds the Snakefile and stan/.

    Inside the package if it came from a wheel, and two folders up in a checkout.
    """
    package = Path(__file__).resolve().parent
    packaged = package / "bundled"
    return packaged if packaged.is_dir() else package.parents[1]
