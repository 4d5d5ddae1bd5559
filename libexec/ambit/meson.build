foreach name, helper : helpers
  executable(name, helper['sources'], dependencies: helper['dependencies'], install: true, install_dir: helper_dir)
endforeach
