foreach shell, place : {
  'bash': ['ambit', 'bash-completion/completions'],
  'zsh': ['_ambit', 'zsh/site-functions'],
  'fish': ['ambit.fish', 'fish/vendor_completions.d'],
}
  custom_target(shell, output: place[0], capture: true, command: [find_program('generate.py'), shell],
    depend_files: [shell + '.in', '../src/policy/keys.def'] + run_command(find, '../data/help/*', check: true).stdout().split(),
    install: true, install_dir: get_option('datadir') / place[1])
endforeach
