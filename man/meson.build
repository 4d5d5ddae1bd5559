install_man('ambit.1', 'ambit-role.5')
