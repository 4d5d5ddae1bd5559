"""Which credentials a run gets, and what an agent's preset brings in."""

SOURCES, PRESETS = "tests/test_credential_sources.py::", "tests/test_agent_presets.py::"

BARRIERS = [
    (
        "Under `creds: none` there is no GitHub token or credential helper inside.",
        "src/cli/credentials.c",
        "policy->creds != CREDS_NONE && ",
        "",
        SOURCES + "test_tier_none_has_no_token_and_no_helper",
    ),
    (
        "A token that was stored for another host is not sent to GitHub.",
        "src/cli/credentials.c",
        " || (stored.host && !is_github(&stored))",
        "",
        SOURCES + "test_a_token_stored_for_another_host_is_not_githubs",
    ),
    (
        "A secret's value cannot add a header.",
        "src/cli/credentials.c",
        "\tif (fits)\n",
        "\tif (fits || value.len > 0)\n",
        SOURCES + "test_a_secret_that_cannot_be_used_stops_the_launch",
    ),
    (
        "`$GH_REPO` adds one repository, never a wildcard.",
        "src/cli/credentials.c",
        'word_made_of(name, "-_.")',
        'word_made_of(name, "-_.*")',
        SOURCES + "test_repos_default_to_the_remotes_and_gh_repo",
    ),
    (
        "An agent's key goes only with the requests that its preset lists.",
        "src/cli/agent.c",
        "\t\tif (!policy_add_grant(policy, &grant, err))",
        "\t\tif (!policy_add_grant(policy, &endpoint->grant, err))",
        PRESETS + "test_the_key_goes_only_with_model_requests",
    ),
    (
        "An agent's key that was stored for another host is not sent to the provider.",
        "src/cli/agent.c",
        " && !elsewhere;",
        ";",
        PRESETS + "test_a_stored_key_goes_only_to_its_own_host",
    ),
    (
        "Sign-in hosts open only on a terminal, for an agent with no key.",
        "src/cli/agent.c",
        "agent->key || !isatty(STDIN_FILENO) || ",
        "",
        PRESETS + "test_sign_in_hosts_need_a_terminal_and_no_key",
    ),
    (
        "A link among the user's skills shows its target only if that is a skill.",
        "src/cli/agent.c",
        '"%s/%s/SKILL.md"',
        '"%s/%s"',
        PRESETS + "test_instructions_come_in_read_only_and_logins_stay_out",
    ),
    (
        "Seeding a private home reads and writes nothing through a link in it.",
        "src/cli/seed_helper.c",
        "file_open_nolinks(home, name, O_RDONLY | O_DIRECTORY)",
        "openat(home, name, O_RDONLY | O_DIRECTORY)",
        PRESETS + "test_seeding_follows_no_link",
    ),
    (
        "Seeding a temporary home writes nothing into a folder of the host's.",
        "src/cli/seed_helper.c",
        "outer.st_dev == inner.st_dev",
        "true",
        PRESETS + "test_a_temporary_home_seeds_nothing_into_the_hosts_folder",
    ),
]
