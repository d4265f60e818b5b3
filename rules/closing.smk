# The first and last words of a run. A workflow that uses this one as a module has its own.

if is_standalone:
    if missing := plan.missing_files():
        sys.exit("\n".join(missing))
    for folder in (Path.cwd(), plan.results):
        if folder.exists() and not os.access(folder, os.W_OK):
            sys.exit(f"{folder} cannot be written. Copy the project to a folder of your own.")
    internals.exit_promptly()
    if workflow.is_main_process and not (
        workflow.output_settings.dryrun or workflow.output_settings.verbose
    ):
        internals.filter_console(console.follow)


onsuccess:
    if not console.close_run():
        sys.exit(1)


onerror:
    console.close_run()
