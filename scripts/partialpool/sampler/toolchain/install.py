"""Install one package from conda-forge: python -m THIS_MODULE SPECIFICATION PREFIX.

It is a process of its own because Snakemake and notebooks already run an event loop, and so that
Ctrl-C stops it.
"""

import asyncio
import sys

import rattler


async def install(specification: str, prefix: str) -> None:
    # A site's mirrors, proxy and certificates: see docs/install.md.
    config = rattler.Config.load_from_default_locations("partialpool")
    records = await rattler.solve(
        ["conda-forge"],
        [specification],
        gateway=rattler.Gateway.from_config(config),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, show_progress=False, config=config)


if __name__ == "__main__":
    try:
        asyncio.run(install(*sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("It was interrupted.")
    except Exception as error:  # rattler's exceptions share no base class
        sys.exit(str(error) or repr(error))
