# The build folder has the layout of an installation, so ambit finds its helpers the same way in both.
ambit = executable('ambit', cli_sources, install: true,
  dependencies: [base, env, policy, audit, vault, plan, sandbox, gate])
