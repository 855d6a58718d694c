"""Changing a membership. Every write refreshes its cache and publishes what that causes."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import Any

from dayroll.clock import check_date
from dayroll.errors import NotFound
from dayroll.memberships import edits, history, store, views
from dayroll.memberships.facts import Facts, Freeze, Term
from dayroll.memberships.history import Cause
from dayroll.memberships.membership import Membership
from dayroll.memberships.reading import MembershipReads, require
from dayroll.memberships.refresh import enrol, refresh, subject
from dayroll.outbox.service import for_writer
from dayroll.workspaces.workspace import Workspace

Edit = Callable[[Facts, Workspace, date], Facts]


class Memberships(MembershipReads):
    def put_term(
        self,
        tenant_id: str,
        membership_id: str,
        term_id: str,
        *,
        starts_on: date,
        ends_on: date | None,
        grace_days: int | None = None,
        member_id: str | None = None,
        plan: str | None = None,
        rejoin: bool = False,
        actor: str | None = None,
    ) -> views.Record:
        """Add or correct a term, enrolling the membership if it is new. No end is for life."""
        term = Term(term_id, starts_on, ends_on, grace_days, rejoin).checked()
        given = {"member_id": member_id, "plan": plan}
        about: dict[str, Any] = {name: value for name, value in given.items() if value is not None}

        def edit(facts: Facts, *_: object) -> Facts:
            return replace(edits.put_term(facts, term), **about)

        cause = Cause("put_term", actor, vars(views.TermView(*term[:6])) | about)
        return self._write(tenant_id, membership_id, edit, cause, enrols=True)

    def remove_term(
        self, tenant_id: str, membership_id: str, term_id: str, *, actor: str | None = None
    ) -> views.Record:
        """Leave a tombstone, even before the term or its membership has arrived."""
        cause = Cause("remove_term", actor, {"term_id": term_id})
        return self._write(
            tenant_id,
            membership_id,
            lambda f, *_: edits.remove_term(f, term_id),
            cause,
            enrols=True,
        )

    def renew(
        self,
        tenant_id: str,
        membership_id: str,
        term_id: str,
        period: str,
        *,
        rejoin: bool = False,
        actor: str | None = None,
    ) -> views.Record:
        """Add a term of an ISO 8601 period such as P1M. If the id is there, nothing is added."""
        length = edits.parse_period(period)

        def edit(facts: Facts, workspace: Workspace, today: date) -> Facts:
            return edits.renew(facts, term_id, length, today, workspace.grace_days, rejoin)

        cause = Cause("renew", actor, {"term_id": term_id, "period": period})
        return self._write(tenant_id, membership_id, edit, cause)

    def cancel(
        self,
        tenant_id: str,
        membership_id: str,
        last_day: date | None = None,
        *,
        actor: str | None = None,
    ) -> views.Record:
        """End rights after `last_day`. With none they end now, unless they already have."""

        def edit(facts: Facts, workspace: Workspace, today: date) -> Facts:
            return edits.cancel(facts, last_day) if last_day else edits.cancel_now(facts, today)

        cause = Cause("cancel", actor, {"last_day": last_day})
        return self._write(tenant_id, membership_id, edit, cause)

    def withdraw_cancellation(
        self, tenant_id: str, membership_id: str, *, actor: str | None = None
    ) -> views.Record:
        cause = Cause("withdraw_cancellation", actor)
        return self._write(
            tenant_id, membership_id, lambda facts, *_: edits.withdraw_cancellation(facts), cause
        )

    def freeze(
        self,
        tenant_id: str,
        membership_id: str,
        starts_on: date | None = None,
        ends_on: date | None = None,
        *,
        credit: bool = True,
        actor: str | None = None,
    ) -> views.Record:
        """Suspend rights, from today by default. With `credit`, frozen days are given back."""

        def edit(facts: Facts, workspace: Workspace, today: date) -> Facts:
            return edits.freeze(facts, Freeze(starts_on or today, ends_on, credit))

        cause = Cause("freeze", actor, {"starts_on": starts_on, "ends_on": ends_on})
        return self._write(tenant_id, membership_id, edit, cause)

    def end_freeze(
        self,
        tenant_id: str,
        membership_id: str,
        starts_on: date,
        ends_on: date | None,
        *,
        actor: str | None = None,
    ) -> views.Record:
        """Move the last day of the freeze that starts then. The day before its start removes it."""
        check_date("starts_on", starts_on)
        cause = Cause("end_freeze", actor, {"starts_on": starts_on, "ends_on": ends_on})
        return self._write(
            tenant_id, membership_id, lambda f, *_: edits.end_freeze(f, starts_on, ends_on), cause
        )

    def unfreeze(
        self,
        tenant_id: str,
        membership_id: str,
        on: date | None = None,
        *,
        actor: str | None = None,
    ) -> views.Record:
        """Give rights back from a date, today by default."""

        def edit(facts: Facts, workspace: Workspace, today: date) -> Facts:
            return edits.unfreeze(facts, check_date("on", on or today))

        return self._write(tenant_id, membership_id, edit, Cause("unfreeze", actor, {"on": on}))

    def erase(self, tenant_id: str, membership_id: str) -> None:
        """Terminate the membership, then delete all but a tombstone. Repeat it after an error."""
        backoff = self._aws.backoff("erasing a membership")
        while True:
            workspace, ((old, version),) = self._store.read(tenant_id, [membership_id])
            if old is None:
                raise NotFound(f"there is no membership {membership_id!r}")
            if not isinstance(old, Membership):
                return self._outbox.forget(tenant_id, subject(membership_id), old.revision)
            now = self._aws.clock.now()
            today = workspace.today(now)
            ended = edits.cancel_now(old.facts, today)
            last = None if old.cache.terminated else refresh(workspace, old, today, ended)
            writes = store.bury(tenant_id, last.membership if last else old, version)
            if last:
                writes.append(for_writer(history.entry(tenant_id, last, Cause("erase"), now)))
            if self._table.commit(writes):
                backoff.wait()

    def _write(
        self, tenant_id: str, membership_id: str, edit: Edit, cause: Cause, enrols: bool = False
    ) -> views.Record:
        backoff = self._aws.backoff("changing a membership")
        while True:
            workspace, (stored,) = self._store.read(tenant_id, [membership_id])
            workspace.require_open()
            old, now = stored.value, self._aws.clock.now()
            today = workspace.today(now)
            if enrols and not isinstance(old, Membership):
                facts = edit(Facts(membership_id), workspace, today).checked()
                refreshed = enrol(workspace, membership_id, facts, today, old)
            else:
                old = require(stored, membership_id)
                facts = edit(old.facts, workspace, today).checked()
                if (differs := refresh(workspace, old, today, facts)) is None:
                    return views.record(workspace, old, today)
                refreshed = differs
            writes, entry = history.record(tenant_id, stored, refreshed, cause, now)
            if not self._table.commit(writes):
                self._outbox.publish([entry])
                return views.record(workspace, refreshed.membership, today)
            backoff.wait()
