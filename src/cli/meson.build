cli_sources = files(run_command(find, '*.c', check: true).stdout().replace('seed_helper.c', '').split())

helpers += {'ambit-seed': {'sources': files('seed_helper.c'), 'dependencies': [base, env, policy, jansson]}}
