cli_sources = files(run_command(find, '*.c', check: true).stdout().split())
