FILTER = "src/env/filter.c"
SANDBOX = "tests/test_environment.py::"
REGISTRIES = "tests/test_registries.py::"

BARRIERS = [
    (
        "A variable that no rule names stays outside",
        FILTER,
        "return slot->rule >= AMBIT_LISTED && !slot->secret;",
        "return !slot->secret;",
        SANDBOX + "test_no_credential_is_found_inside_by_name_or_value",
    ),
    (
        "`env` passes no secret; only `reveal` does",
        FILTER,
        "if (detect_value(slot->value, &detection) ||",
        "if (",
        SANDBOX + "test_setting_a_secret_stops_the_launch",
    ),
    (
        "A withheld secret does not pass under another name",
        FILTER,
        "!needles_found(&filter->withheld, slot->value)",
        "filter",
        SANDBOX + "test_a_listed_variable_with_a_secret_is_withheld_with_a_finding",
    ),
    (
        "A withheld secret does not pass under another name",
        "src/cli/environment.c",
        ".values = builder->values.items,",
        "",
        SANDBOX + "test_a_stored_value_is_caught_under_another_name",
    ),
    (
        "`env` passes no secret; only `reveal` does",
        FILTER,
        "!detect_name(slot->name)",
        "true",
        SANDBOX + "test_asking_for_a_secret_stops_the_launch",
    ),
    (
        "Each revealed secret is logged",
        "src/cli/environment.c",
        "if (variable->revealed || (",
        "if ((",
        SANDBOX + "test_reveal_reads_the_store_and_is_logged",
    ),
    (
        "The caller's proxy settings stay outside",
        FILTER,
        "sandboxed && reviewed[i].outside",
        "sandboxed && false",
        SANDBOX + "test_the_reviewed_list_passes",
    ),
    (
        "The caller's `GIT_CONFIG_*` variables stay outside",
        "src/cli/environment.c",
        'SPAN("GIT_CONFIG_")',
        'SPAN("NO_SUCH_")',
        SANDBOX + "test_gits_variables_are_never_inherited",
    ),
    (
        "A registry's password stays outside",
        "src/cli/registries.c",
        "if (registry_parse(arena, url, out))\n\t\treturn true;",
        "if (registry_parse(arena, url, out))\n\t\treturn (out->url = arena_copy(arena, url));",
        REGISTRIES + "test_npms_password_stays_outside",
    ),
    (
        "A file that a sandbox can write adds no registry",
        "src/cli/registries.c",
        "if (caller_trusts(lookup->caller, path))",
        "if (path)",
        REGISTRIES + "test_a_pip_file_that_a_sandbox_can_write_is_not_used",
    ),
    (
        "npm on the host loads no code from the work folder",
        "src/cli/registries_npm.c",
        'SPAN("NODE_")',
        'SPAN("NO_SUCH_")',
        REGISTRIES + "test_the_work_folder_has_no_say",
    ),
]
