"""The barriers around stored secrets and their migration."""

STORE = "tests/test_secret.py::test_"
MIGRATE = "tests/test_secret_migrate.py::test_"
RUN = "tests/test_secret_run.py::test_"

BARRIERS = [
    (
        "A secret store that other users can read is refused",
        "src/vault/store.c",
        "if ((status->st_mode & 077) == 0)",
        "if (true)",
        STORE + "a_store_that_others_can_read_is_refused",
    ),
    (
        "Writers of the secret store take turns",
        "src/vault/store.c",
        "flock(store->lock, LOCK_EX)",
        "flock(store->lock, LOCK_UN)",
        STORE + "a_writer_waits_for_the_lock",
    ),
    (
        "A failing keychain never sends a secret to a file",
        "src/vault/keychain.c",
        "== KEYCHAIN_ABSENT ? BACKEND_FILE",
        "!= KEYCHAIN_OK ? BACKEND_FILE",
        STORE + "a_locked_keychain_is_an_error_and_no_reason_for_a_file",
    ),
    (
        "A failing keychain never sends a secret to a file",
        "src/cli/secret.c",
        "*backend = earlier.record.backend;",
        "*backend = BACKEND_COMMAND;",
        STORE + "a_session_without_the_keychain_moves_nothing_to_a_file",
    ),
    (
        "A secret typed at the prompt is not shown",
        "src/cli/secret_prompt.c",
        "(ECHO | ECHONL | ICANON)",
        "(ICANON)",
        STORE + "the_prompt_hides_the_value",
    ),
    (
        "A secret's command names no file that a sandbox could write",
        "src/vault/command.c",
        "if (path && !caller_trusts(caller, path))",
        "if (path && false)",
        RUN + "a_command_never_comes_from_where_a_sandbox_wrote",
    ),
    (
        "A secret leaves its file only after it was read back whole",
        "src/vault/store.c",
        "return span_equal(buf_span(&loaded), value) ||",
        "return value.len > 0 ||",
        MIGRATE + "a_store_that_returns_a_wrong_value_changes_nothing",
    ),
    (
        "Migration overwrites no stored secret",
        "src/vault/migrate.c",
        "if (!stored.found) {",
        "if (true) {",
        MIGRATE + "a_name_clash_never_overwrites",
    ),
    (
        "Migration sends no variable of the caller's to a file's host",
        "src/vault/migrate.c",
        "if (is_shadowed(caller, name, claim->value))",
        "if (is_shadowed(caller, name, claim->value) && false)",
        MIGRATE + "a_name_clash_never_overwrites",
    ),
    (
        "Migration loses no edit made meanwhile",
        "src/vault/target.c",
        "if (is_unchanged(target, target->draft))",
        "if (true)",
        MIGRATE + "an_edit_at_any_step_is_kept",
    ),
    (
        "Migration leaves no plain copy of a secret",
        "src/vault/target.c",
        "settled = target_settle(&next, err);",
        "settled = true;",
        MIGRATE + "only_the_secrets_change_and_undo_brings_them_back",
    ),
    (
        "Migration leaves no plain copy of a secret",
        "src/vault/target.c",
        "draft.st_nlink > 1",
        "false",
        MIGRATE + "a_hard_link_is_neither_broken_nor_left_with_the_secret",
    ),
    (
        "Migration leaves no plain copy of a secret",
        "src/vault/target.c",
        "!spawn_hold_signals(&before, err)",
        "sigprocmask(SIG_BLOCK, NULL, &before) < 0",
        MIGRATE + "an_interrupt_at_any_step_leaves_no_copy",
    ),
    (
        "Migration leaves no plain copy of a secret",
        "src/vault/target.c",
        "poll(&standby->parent, 1, -1) <= 0",
        "true",
        MIGRATE + "an_interrupt_at_any_step_leaves_no_copy",
    ),
    (
        "A planted hard link gets no secret from a migration or an undo",
        "src/vault/target.c",
        "!may_rejoin(target, draft))",
        "!may_rejoin(target, draft) && false)",
        MIGRATE + "a_hard_link_in_the_place_of_the_draft_is_not_written_through",
    ),
    (
        "A planted hard link gets no secret from a migration or an undo",
        "src/vault/migrate.c",
        "target->status.st_nlink <= 1",
        "true",
        RUN + "undo_writes_through_no_planted_hard_link",
    ),
    (
        "A planted link leads no migration or undo out of the work folder",
        "src/vault/target.c",
        "if (!path_within(at, roots.items[i]))",
        "if (false)",
        RUN + "a_planted_link_leads_no_migration_out_of_the_work_folder",
    ),
    (
        "A planted placeholder gets no secret from an undo",
        "src/vault/receipt.c",
        "buf_text(&start)) != NULL;",
        "buf_text(&start)) != NULL || true;",
        MIGRATE + "undo_hands_out_nothing_for_a_planted_placeholder",
    ),
]
