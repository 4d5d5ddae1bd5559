"""Namespaces, mounts, privileges, seccomp, Landlock and the terminal."""

RUN = "tests/test_sandbox.py::"
INIT, MOUNTS, ROOT = "src/sandbox/init.c", "src/sandbox/mounts.c", "src/sandbox/root.c"
COMMAND, LANDLOCK = "src/sandbox/command.c", "src/sandbox/landlock.c"
NAMESPACES = "The command has its own user, mount, pid, network, IPC and UTS namespaces"
READ_ONLY = "What is granted read-only cannot be written"
SECCOMP = "Only listed system calls pass, through the native ABI alone"
UNSHARE = "CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS"


def namespace(kind):
    return f"{RUN}test_namespace_is_its_own[{kind}]"


BARRIERS = [
    (NAMESPACES, "src/sandbox/sandbox.c", "CLONE_NEWUSER | CLONE_NEWPID", "CLONE_NEWPID", namespace("user")),
    # Without this namespace init's kill(-1) would reach the tests, so the mount of /proc must stop the launch first.
    (NAMESPACES, "src/sandbox/sandbox.c", "CLONE_NEWUSER | CLONE_NEWPID", "CLONE_NEWUSER", namespace("pid")),
    (NAMESPACES, INIT, UNSHARE, "CLONE_NEWIPC | CLONE_NEWUTS", namespace("mnt")),
    (NAMESPACES, INIT, UNSHARE, "CLONE_NEWNS | CLONE_NEWUTS", namespace("ipc")),
    (NAMESPACES, INIT, UNSHARE, "CLONE_NEWNS | CLONE_NEWIPC", namespace("uts")),
    (NAMESPACES, "src/sandbox/network.c", "unshare(CLONE_NEWNET) < 0", "false", namespace("net")),
    (
        "The command shares no network namespace with the gate's listeners",
        "src/sandbox/network.c",
        "setns(inner, CLONE_NEWNET) == 0",
        "true",
        "tests/test_ports.py::test_a_server_inside_may_use_a_port_that_is_allowed_outside",
    ),
    (
        "The host's root is out of reach",
        ROOT,
        'umount2(".", MNT_DETACH) < 0',
        "false",
        RUN + "test_the_hosts_root_is_gone",
    ),
    (
        READ_ONLY,
        MOUNTS,
        "rule->kind == MOUNT_READ ? MOUNT_ATTR_RDONLY : 0",
        "0",
        RUN + "test_only_scratch_work_and_home_are_mounted_writable",
    ),
    (
        READ_ONLY,
        MOUNTS,
        'copy_tree(file, "", MOUNT_ATTR_RDONLY)',
        'copy_tree(file, "", 0)',
        RUN + "test_only_scratch_work_and_home_are_mounted_writable",
    ),
    (
        READ_ONLY,
        MOUNTS,
        "writable ? 0 : MOUNT_ATTR_RDONLY",
        "0",
        RUN + "test_only_scratch_work_and_home_are_mounted_writable",
    ),
    (
        READ_ONLY,
        MOUNTS,
        "copy_tree(mounts->stage, name, MOUNT_ATTR_RDONLY)",
        "copy_tree(mounts->stage, name, 0)",
        RUN + "test_only_scratch_work_and_home_are_mounted_writable",
    ),
    (
        "A link swapped in after the plan was made redirects no mount",
        MOUNTS,
        "file_open_nolinks(AT_FDCWD, rule->source, O_PATH)",
        "open(rule->source, O_PATH | O_CLOEXEC)",
        RUN + "test_a_link_swapped_in_during_the_launch_stops_it",
    ),
    (
        "Started by root, the command cannot change the kernel's settings",
        ROOT,
        "status.st_uid == uid && ",
        "false && ",
        RUN + "test_root_cannot_touch_the_kernel_or_devices",
    ),
    ("The command has no capability", INIT, "drop_capabilities(err) &&", "", RUN + "test_no_privileges"),
    (
        SECCOMP,
        INIT,
        "confine_system_calls(filters[sandbox->spec.profile], err)",
        "true",
        RUN + "test_dangerous_calls_are_refused_in_every_profile",
    ),
    (
        SECCOMP,
        "tools/seccomp.c",
        "SCMP_ACT_KILL_PROCESS",
        "SCMP_ACT_ALLOW",
        RUN + "test_a_foreign_abi_ends_the_process",
    ),
    (
        "Only `nested` can make user namespaces",
        "data/seccomp/analyst.rules",
        "refuse clone",
        "# refuse clone",
        RUN + "test_what_profiles_differ_in",
    ),
    (
        "The command cannot type into the caller's terminal",
        "data/seccomp/common.part",
        "ioctl:1=0x5412 ",
        "",
        "tests/test_terminal.py::test_the_command_cannot_type_outside",
    ),
    (
        "The command cannot type into the caller's terminal",
        "src/sandbox/terminal.c",
        "!isatty(fd) || dup2(*slave, fd) == fd",
        "true",
        "tests/test_terminal.py::test_the_command_has_a_terminal_of_its_own",
    ),
    (
        "The command signals nothing outside",
        INIT,
        " || setsid() < 0",
        "",
        RUN + "test_signalling_its_own_group_reaches_nobody_outside",
    ),
    (
        "The command signals nothing outside",
        "src/sandbox/job.c",
        "stop_with(SIGTSTP, typed)",
        "stop_with(SIGTSTP, true)",
        "tests/test_terminal.py::test_stopping_itself_stops_nothing_else",
    ),
    ("The command signals nothing outside", LANDLOCK, "? SCOPE_SIGNAL : 0", "? 0 : 0", "test_landlock"),
    (
        "No descriptor but the standard streams goes in",
        INIT,
        "close_range((uint32_t)next, UINT_MAX, 0) == 0",
        "true",
        RUN + "test_other_descriptors_stay_outside",
    ),
    (
        "No descriptor but the standard streams goes in",
        "src/sandbox/sandbox.c",
        "S_ISDIR(status.st_mode)",
        "false",
        RUN + "test_a_folder_as_a_stream_is_refused",
    ),
    (
        "Init shows nothing of the launcher",
        COMMAND,
        "explicit_bzero(program_invocation_name, size);",
        "",
        RUN + "test_init_shows_nothing_of_the_launcher",
    ),
    (
        "Init shows nothing of the launcher",
        INIT,
        "prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0",
        "false",
        RUN + "test_init_shows_nothing_of_the_launcher",
    ),
    (
        "Nothing outlives the launcher",
        COMMAND,
        "if (waits[0].revents && command->status < 0 &&",
        "if (waits[0].revents == POLLIN && command->status < 0 &&",
        RUN + "test_nothing_outlives_a_killed_launcher",
    ),
    (
        "A file given as input cannot be written (Landlock 3)",
        INIT,
        "landlock_enforce(&files->landlock, err)",
        "true",
        "tests/test_landlock.py::test_a_file_given_as_input_cannot_be_written",
    ),
    (
        "A host's socket in a granted folder is out of reach (Landlock 9)",
        LANDLOCK,
        "? RIGHT_RESOLVE_UNIX : 0",
        "? 0 : 0",
        "tests/test_landlock.py::test_a_hosts_socket_needs_a_rule_of_its_own",
    ),
    (
        "A barrier that cannot be built stops the launch",
        MOUNTS,
        "done || (rule->optional && errno == ENOENT)",
        "true",
        "tests/test_launch_faults.py::test_each_system_call_fails_in_turn[files]",
    ),
]
