CREDENTIALS = "tests/test_broker_credentials.py::test_"
HTTP = "tests/test_broker_http.py::test_"
SAFETY = "tests/test_broker_safety.py::test_"
UNIT = "test_broker"

OWN_PLACE = "A secret goes only to its own host, header, path and methods."
FOREIGN = "A credential that is not the run's does not reach a brokered host."
VERIFIED = "A secret is sent only over TLS, to an upstream that the caller's roots vouch for."
JUDGED = "The upstream acts on the request that was judged."
MASKED = "An echoed secret is masked."
CUT = "A reply that was cut never looks complete."
CONFINED = "The broker can open nothing, cannot be read, and keeps its secrets out of swap."


def change(promise, file, old, new, test):
    return promise, f"src/{file}" if "/" in file else f"src/broker/{file}", old, new, test


def never(promise, file, condition, test):
    return change(promise, file, condition, f"(false && ({condition}))", test)


def always(promise, file, condition, test):
    return change(promise, file, condition, f"(true || ({condition}))", test)


BARRIERS = [
    never(
        OWN_PLACE, "swap.c", "!span_is(name, credential->grant.name)", CREDENTIALS + "only_for_its_own_host_and_port"
    ),
    never(
        OWN_PLACE, "swap.c", "!span_equal_fold(header, span_of(grant->header))", CREDENTIALS + "path_methods_and_header"
    ),
    change(
        OWN_PLACE,
        "swap.c",
        "return grant_refuse_request(",
        "return true ? NULL : grant_refuse_request(",
        CREDENTIALS + "path_methods_and_header",
    ),
    never(OWN_PLACE, "swap.c", "!fits_header(secret_expose(credential->values[0]))", UNIT),
    change(
        FOREIGN,
        "swap.c",
        'if (!reason)\n\t\treturn refuse_foreign(rewrite, "header", header);',
        "if (!reason)\n\t\treturn true;",
        CREDENTIALS + "foreign_credentials_are_refused",
    ),
    never(FOREIGN, "swap.c", "detect_value(user, NULL)", CREDENTIALS + "foreign_credentials_are_refused"),
    never(FOREIGN, "swap.c", "is_provider_token(field.value)", CREDENTIALS + "foreign_credentials_are_refused"),
    never(
        FOREIGN, "swap.c", "named && placeholder_name(value).len == 0", CREDENTIALS + "foreign_credentials_are_refused"
    ),
    never(FOREIGN, "swap.c", "!check_spelling(&rewrite, field.name)", CREDENTIALS + "foreign_credentials_are_refused"),
    change(FOREIGN, "swap.c", 'SPAN_INIT("cookie")', 'SPAN_INIT("-")', CREDENTIALS + "foreign_credentials_are_refused"),
    always(FOREIGN, "swap.c", "check_anonymous(&rewrite)", CREDENTIALS + "anonymous_reads_pass_and_writes_do_not"),
    always(FOREIGN, "swap.c", "!is_credential_header(site, field.name)", HTTP + "chunks_and_trailers_both_ways"),
    change(VERIFIED, "tls.c", "SSL_VERIFY_PEER", "SSL_VERIFY_NONE", CREDENTIALS + "upstream_is_verified_first[issuer]"),
    always(VERIFIED, "tls.c", "SSL_set1_host(ssl, host)", CREDENTIALS + "upstream_is_verified_first[name]"),
    change(
        VERIFIED,
        "request.c",
        'refuse(session, 403, "a host with a credential is reached only over TLS", "use https://")',
        "(void)site_prepare(site), forward(session, NULL)",
        CREDENTIALS + "only_over_tls",
    ),
    always(
        VERIFIED,
        "cli/broker_trust.c",
        "caller_trusts(caller, path)",
        CREDENTIALS + "callers_own_roots_count_unless_a_sandbox_can_write_them",
    ),
    always(JUDGED, "swap.c", "span_is(value, site->authority)", CREDENTIALS + "host_and_server_name_must_match"),
    never(
        JUDGED,
        "request.c",
        "!tls_is_for(session->client.tls, site->host)",
        CREDENTIALS + "host_and_server_name_must_match",
    ),
    change(
        JUDGED, "swap.c", 'SPAN_INIT("x-http-method-override")', 'SPAN_INIT("-")', CREDENTIALS + "overrides_are_refused"
    ),
    never(JUDGED, "http.c", "!has_plain_lines(http, span_head(*input, taken))", HTTP + "ambiguous_framing_is_refused"),
    never(
        JUDGED,
        "http.c",
        '!span_equal_fold(field.value, SPAN("chunked"))',
        HTTP + "bad_replies_become_502",
    ),
    always(
        "A request that is not idempotent is never repeated.",
        "response.c",
        "is_idempotent(session->request.method)",
        HTTP + "only_idempotent_requests_are_repeated",
    ),
    never(MASKED, "reply.c", "masking.out.len > 0", CREDENTIALS + "masks_every_part_of_a_reply"),
    change(MASKED, "response.c", "swap.range, masked)", "swap.range, piece)", CREDENTIALS + "masks_encoded_forms"),
    change(MASKED, "mask.c", "last ? 0 : count_to_hold", "true ? 0 : count_to_hold", UNIT),
    change(MASKED, "mask.c", "offset < 3", "offset < 1", CREDENTIALS + "masks_encoded_forms"),
    change(MASKED, "mask.c", "LEAD = 3", "LEAD = 99", UNIT),
    change(MASKED, "websocket.c", "&socket->masking, piece, last)", "&socket->masking, piece, true)", UNIT),
    never(
        MASKED,
        "reply.c",
        'span_equal_fold(field.name, SPAN("content-encoding"))',
        CREDENTIALS + "compression_is_declined_and_refused",
    ),
    never(
        MASKED,
        "reply.c",
        'span_equal_fold(field.name, SPAN("sec-websocket-extensions"))',
        HTTP + "other_upgrades_stay_http",
    ),
    always(
        MASKED,
        "reply.c",
        "range_answer(range, response, mask_reach(mask))",
        CREDENTIALS + "ranges_work_and_yield_no_part_of_a_secret",
    ),
    change(MASKED, "reply.c", 'SPAN_INIT("set-cookie")', 'SPAN_INIT("-")', CREDENTIALS + "masks_every_part_of_a_reply"),
    never(
        CUT,
        "response.c",
        "response->framing != HTTP_UNTIL_CLOSE || end == STREAM_BROKEN",
        HTTP + "cut_reply_never_looks_complete",
    ),
    never(
        CUT,
        "response.c",
        "exchange->framing == HTTP_UNTIL_CLOSE",
        SAFETY + "death_in_mid_transfer_is_a_cut_and_it_starts_again",
    ),
    change(
        "No credential is used before that is logged.",
        "request.c",
        "if (problem[0])",
        "if (false)",
        SAFETY + "no_credential_is_used_unlogged",
    ),
    change(
        CONFINED, "main.c", 'confine_system_calls("broker", err)', "true", SAFETY + "is_confined_and_locks_its_secrets"
    ),
    never(CONFINED, "main.c", "prctl(PR_SET_DUMPABLE, 0) < 0", SAFETY + "is_confined_and_locks_its_secrets"),
    (
        CONFINED,
        "src/base/secret.c",
        "syscall(SYS_mlock, bytes, size) < 0",
        "false",
        SAFETY + "is_confined_and_locks_its_secrets",
    ),
    (CONFINED, "data/seccomp/broker.rules", "allow recvfrom ", "allow openat recvfrom ", UNIT),
    change(
        "The CA's key is not visible inside.",
        "cli/broker_trust.c",
        '"%s/" TRUST_PUBLIC, chosen_folder)',
        '"%s", chosen_folder)',
        SAFETY + "ca_key_stays_outside_and_the_ca_is_kept",
    ),
    never(
        "A request's head has a bounded size.", "http.c", "http->overhead > HTTP_HEAD_MAX", HTTP + "head_has_a_limit"
    ),
]
