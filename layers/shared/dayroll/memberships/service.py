"""The operations that change one membership."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import Any

from dayroll.clock import check_date
from dayroll.errors import NotFound
from dayroll.memberships import edits, views
from dayroll.memberships.events import journal_subject
from dayroll.memberships.facts import Facts, Freeze, Term
from dayroll.memberships.history import Cause
from dayroll.memberships.import_notes import ImportNotes
from dayroll.memberships.membership import Found, Membership
from dayroll.memberships.plan import Change, Draft
from dayroll.memberships.reading import MembershipReads, require_membership
from dayroll.memberships.views import MembershipRecord
from dayroll.memberships.writer import MembershipWriter
from dayroll.workspaces.workspace import Workspace

FactsEdit = Callable[[Facts, Workspace, date], Facts]


class Memberships(MembershipReads):
    """Reads and changes memberships, as `app.memberships`.

    Each write is safe to repeat, publishes the events that it causes, and records `actor` in the
    membership's history.
    """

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
    ) -> MembershipRecord:
        """Add or correct a term, enrolling the membership if it is new.

        Both dates are inclusive, and `ends_on=None` is for life. `member_id` defaults to the
        membership's id. A `rejoin` term is not ended by the present cancellation.
        """
        term = Term(term_id, starts_on, ends_on, grace_days, rejoin).checked()
        given = {"member_id": member_id, "plan": plan}
        about: dict[str, Any] = {name: value for name, value in given.items() if value is not None}

        def edit(facts: Facts, *_: object) -> Facts:
            return replace(edits.put_term(facts, term), **about)

        cause = Cause("put_term", actor, term._asdict() | about)
        return self._write(tenant_id, membership_id, edit, cause, enrols=True)

    def remove_term(
        self, tenant_id: str, membership_id: str, term_id: str, *, actor: str | None = None
    ) -> MembershipRecord:
        """Remove a term and refuse its id from now on, even if the term has not arrived yet."""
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
    ) -> MembershipRecord:
        """Add a term of an ISO 8601 period such as P1M. A repeat adds nothing."""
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
    ) -> MembershipRecord:
        """End rights after `last_day`. With no date, end them now unless they already have."""

        def edit(facts: Facts, workspace: Workspace, today: date) -> Facts:
            return edits.cancel(facts, last_day) if last_day else edits.cancel_now(facts, today)

        cause = Cause("cancel", actor, {"last_day": last_day})
        return self._write(tenant_id, membership_id, edit, cause)

    def withdraw_cancellation(
        self, tenant_id: str, membership_id: str, *, actor: str | None = None
    ) -> MembershipRecord:
        """Take back the latest cancellation."""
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
    ) -> MembershipRecord:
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
    ) -> MembershipRecord:
        """Move the last day of the freeze that has this start. An earlier `ends_on` removes it."""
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
    ) -> MembershipRecord:
        """Give rights back from a date, today by default."""

        def edit(facts: Facts, workspace: Workspace, today: date) -> Facts:
            return edits.unfreeze(facts, check_date("on", on or today))

        return self._write(tenant_id, membership_id, edit, Cause("unfreeze", actor, {"on": on}))

    def erase(self, tenant_id: str, membership_id: str) -> None:
        """Terminate a membership, then delete all but a tombstone. Repeat the call if it fails."""

        def terminate(found: Found, workspace: Workspace, today: date) -> Draft | None:
            if not isinstance(found, Membership) or found.cache.terminated:
                return None
            return Draft(edits.cancel_now(found.facts, today), found.import_notes)

        change = Change(
            membership_id, terminate, Cause("erase"), allowed_when_closed=True, erases=True
        )
        erased = MembershipWriter(self._backend).apply(tenant_id, change).plan.after
        if erased is None:
            raise NotFound(f"there is no membership {membership_id!r}")
        subject = journal_subject(membership_id)
        self._backend.outbox.delete_journal(tenant_id, subject, through=erased.revision)

    def _write(
        self,
        tenant_id: str,
        membership_id: str,
        edit_facts: FactsEdit,
        cause: Cause,
        enrols: bool = False,
    ) -> MembershipRecord:
        """Apply an edit of the facts. With `enrols`, a missing membership starts with none."""

        def edit(found: Found, workspace: Workspace, today: date) -> Draft:
            if enrols and not isinstance(found, Membership):
                before, notes = Facts(membership_id), ImportNotes()
            else:
                old = require_membership(found, membership_id)
                before, notes = old.facts, old.import_notes
            after = edit_facts(before, workspace, today)
            return Draft(after, notes.after_manual_edit(before, after))

        done = MembershipWriter(self._backend).apply(tenant_id, Change(membership_id, edit, cause))
        new = require_membership(done.plan.after, membership_id)
        return views.record(done.workspace, new, done.day)
