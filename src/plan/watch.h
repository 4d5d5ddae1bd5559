/* When the host saves a covered file by rename, the kernel drops the cover. This puts it back. */
#pragma once

#include "plan/guard.h"

struct watch;

/* Before anything is mounted: notes which file each cover is about to lie on. */
MUST_USE bool watch_new(struct plan *plan, struct watch **out, struct error *err);
MUST_USE bool watch_start(struct watch *watch, struct event_base *base, const struct guard_hooks *hooks,
			  struct error *err);
/* Adds a finding for each cover in a writable place whose file was replaced. From a mount namespace of its own, a
 * command can do that. */
void watch_report(struct watch *watch);
/* Accepts NULL. */
void watch_free(struct watch *watch);
