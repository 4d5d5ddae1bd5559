HOST, VERDICT, ADDRESS = "src/policy/host.c", "src/policy/verdict.c", "src/policy/address.c"
GRANT, MERGE, FRONT = "src/policy/grant.c", "src/policy/merge.c", "src/policy/front.c"
OWN_ROLE = "tests/test_roles.py::test_a_sandbox_cannot_change_its_own_role"
ADDRESSES = "No name leads to a loopback, link-local, multicast or metadata address"
MISREAD = "A mistyped role is refused or falls closed, never read as a wider one"
PATHS = "A secret goes only with its grant's methods and path"

BARRIERS = [
    ("`deny` wins over every allow rule", VERDICT, "if (denied) {", "if (false) {", "test_hosts"),
    ("`offline` refuses every host", VERDICT, "else if (policy->offline)", "else if (false)", "test_hosts"),
    (
        "A host rule covers one port",
        HOST,
        "return port == ANY_PORT ? NULL : search(rules, name, port, NULL);",
        "return search(rules, name, ANY_PORT, NULL);",
        "test_hosts",
    ),
    (
        "A tier adds no host of a higher one",
        "src/policy/policy.c",
        "tier <= policy->net",
        "tier <= NET_OPEN",
        "test_hosts",
    ),
    (
        "A number cannot pass for a host's name",
        HOST,
        'strspn(label.ptr, "0123456789") < label.len',
        "true",
        "test_hosts",
    ),
    (ADDRESSES, ADDRESS, "{ { 127 }, 8, LOOPBACK },", "", "test_hosts"),
    (ADDRESSES, ADDRESS, "{ { 169, 254 }, 16, LINK_LOCAL },", "", "test_hosts"),
    (ADDRESSES, ADDRESS, "{ { 0xff }, 8, MULTICAST },", "", "test_hosts"),
    (ADDRESSES, ADDRESS, "four = embedded_ipv4(six);", "four = NULL;", "test_hosts"),
    (
        "A wildcard leads to no private address",
        ADDRESS,
        "(kind == HOST_EXACT || kind == HOST_ADDRESS)",
        "true",
        "test_hosts",
    ),
    (PATHS, GRANT, "if (!listed)", "if (false)", "test_grants"),
    (PATHS, GRANT, "|| may_climb(buf_text(&segment))", "", "test_grants"),
    (
        PATHS,
        GRANT,
        "!span_equal(buf_span(&wanted), buf_span(&given))",
        "!span_starts(buf_span(&given), buf_span(&wanted))",
        "test_grants",
    ),
    (MISREAD, MERGE, "if (near)", "if (false)", "test_roles"),
    (MISREAD, MERGE, "if (key && fragment->values[key - keys])", "if (false)", "test_roles"),
    (MISREAD, FRONT, "&& is_grant_field(key))", "&& false)", "test_roles"),
    (MISREAD, FRONT, "if (ours && quoted)", "if (false)", "test_roles"),
    (MISREAD, "src/policy/keys.c", "text), 0, origin };", "text), 1, origin };", "test_roles"),
    (
        "An agent's preset overrides no value of the user's",
        MERGE,
        "fragment->preset && policy->origins[key - keys].source",
        "false",
        "test_roles",
    ),
    ("A role's nesting is limited", "src/policy/document.c", "depth >= DOCUMENT_DEPTH_MAX", "false", "test_roles"),
    (
        "A message never repeats a secret",
        "src/policy/words.c",
        "if (detect_value(text, NULL))",
        "if (false)",
        "test_roles",
    ),
    (
        "No ambient variable widens a run",
        "src/cli/options.c",
        "if (flags == POLICY_FLAGS_HOSTS) {",
        "if (flags >= POLICY_FLAGS_HOSTS) {",
        "tests/test_roles.py::test_no_ambient_variable_widens_a_run",
    ),
    (
        "A sandbox cannot change its own role",
        "src/policy/role.c",
        "role_note_path(policy, role->path, role->source);",
        ";",
        OWN_ROLE,
    ),
    (
        "A sandbox cannot change its own role",
        "src/policy/role.c",
        "if (strcmp(resolved, named) != 0)",
        "if (false)",
        OWN_ROLE,
    ),
    (
        "A sandbox cannot change its own role",
        "src/cli/options.c",
        "role_note_path(policy, manifest, search.manifest);",
        ";",
        OWN_ROLE,
    ),
    (
        "The role card names no withheld secret",
        "src/cli/card_rows.c",
        "if (variable->passed)",
        "if (true)",
        "tests/test_explain.py::test_the_card_inside_names_no_withheld_secret",
    ),
]
