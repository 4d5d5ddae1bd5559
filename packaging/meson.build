# Manual pages, completions, the schema and the AppArmor profile.
configure_file(input: 'apparmor.in', output: 'ambit', install_dir: 'share/ambit/apparmor',
  configuration: {'PROGRAM': get_option('prefix') / get_option('bindir') / 'ambit'})
