RULES = "src/policy/github.c"
ROUTES = "src/policy/github_routes.c"
REQUEST = "src/broker/github.c"
PUSH = "src/broker/github_push.c"
GRAPHQL = "src/broker/github_graphql.c"
NODES = "src/broker/github_nodes.c"


def never(promise, file, condition, test):
    return promise, file, condition, f"(false && ({condition}))", f"test_github_{test}"


def always(promise, file, condition, test):
    return promise, file, condition, f"(true || ({condition}))", f"test_github_{test}"


BARRIERS = [
    never("`board` cannot push.", RULES, "policy->creds != CREDS_GIT_WRITE", "routes"),
    always("Writes stay within `repos`.", RULES, "entry_covers(policy->repos.items[i].text, repo)", "routes"),
    always("Pushes stay within `branches`.", RULES, "fnmatch(glob.ptr, branch, 0) == 0", "push"),
    never("A ref cannot be disguised as another.", RULES, "!ref_is_plain(ref)", "push"),
    always("Merging needs `merge`.", RULES, "policy->creds == CREDS_GIT_WRITE && policy->merge", "routes"),
    never("The API deletes only within `branches`.", ROUTES, "!github_may_update(policy, name, decision)", "routes"),
    always("An unlisted mutation is refused.", RULES, "word == GITHUB_WORD_BOARD", "graphql"),
    always("An unlisted REST write is refused.", ROUTES, "span_equal(part, segment)", "routes"),
    never("Dot segments lead to no other route.", ROUTES, 'span_is(segment, "..")', "routes"),
    never("A query string overrides no method.", ROUTES, 'query_has(request->query, "_method")', "routes"),
    never("Reads that return credentials are refused.", ROUTES, 'span_is(route->use, "withheld")', "routes"),
    never(
        "Reads that return credentials are refused.", GRAPHQL, "github_word(name) == GITHUB_WORD_WITHHELD", "graphql"
    ),
    always("Reads that return credentials are refused.", REQUEST, "!request->decision.blanked", "routes"),
    always(
        "No coding agent is pointed at another repository.",
        REQUEST,
        '!json_object_get(root, "agent_assignment")',
        "routes",
    ),
    never("A signed push is held to `branches`.", PUSH, "count_hex(line) >= SHA1_DIGITS", "push"),
    never("A compressed body is not sent on unread.", REQUEST, "head->content_encoding.len > 0", "push"),
    always("An LFS upload counts as a push.", REQUEST, 'strcmp(operation, "download") == 0', "push"),
    (
        "A repeated JSON key changes no verdict.",
        REQUEST,
        "JSON_REJECT_DUPLICATES",
        "0",
        "test_github_graphql",
    ),
    always("Fragments hide no mutation.", GRAPHQL, "!mutating", "graphql"),
    never("A mutation's targets stay within `repos`.", NODES, "!github_may_write(policy, repo, decision)", "graphql"),
    never("A mutation's targets stay within `repos`.", GRAPHQL, "parser->ids == ids", "graphql"),
    never("The node that is looked up is the node that is changed.", NODES, "!is_node_id(id)", "graphql"),
]
