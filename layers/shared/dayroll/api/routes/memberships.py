from dayroll.api.grants import Role
from dayroll.api.routing import WORKSPACE, actor, app, route
from dayroll.api.schemas import (
    CancellationIn,
    Counted,
    Day,
    FreezeEndIn,
    FreezeIn,
    Id,
    Limit,
    RenewalIn,
    TermIn,
)
from dayroll.aws.queries import Page
from dayroll.clock import DAY, check_date
from dayroll.memberships.forecast import Expected
from dayroll.memberships.history import Change
from dayroll.memberships.standing import Standing, Status
from dayroll.memberships.views import MemberStanding, Record, Summary

MEMBERSHIP = f"{WORKSPACE}/memberships/<membership_id>"


@route("GET", f"{WORKSPACE}/memberships", Role.READER)
def list_memberships(
    tenant_id: Id,
    status: Status | None = None,
    ending_by: Day | None = None,
    cursor: str | None = None,
    limit: Limit = 100,
) -> Page[Summary]:
    """List memberships: all, by cached status, or active ones whose coverage ends by a date"""
    return app().memberships.page(
        tenant_id, status=status, ending_by=ending_by, cursor=cursor, limit=limit
    )


@route("GET", f"{WORKSPACE}/counts", Role.READER)
def count_memberships(tenant_id: Id) -> dict[Status, int]:
    """Count memberships by cached status"""
    return app().memberships.counts(tenant_id)


@route("GET", f"{WORKSPACE}/forecast", Role.READER)
def forecast(tenant_id: Id, nights: int = 14) -> list[Expected]:
    """What the coming nights will change if no one renews"""
    return app().forecasts.nights(tenant_id, nights)


@route("GET", f"{WORKSPACE}/members/<member_id>/standing", Role.READER)
def get_member_standing(tenant_id: Id, member_id: Id, on: Day | None = None) -> MemberStanding:
    """The door check, over all that a person holds"""
    return app().memberships.member_standing(tenant_id, member_id, on)


@route("GET", MEMBERSHIP, Role.READER)
def get_membership(tenant_id: Id, membership_id: Id) -> Record:
    """Read a membership"""
    return app().memberships.get(tenant_id, membership_id)


@route("GET", f"{MEMBERSHIP}/standing", Role.READER)
def get_standing(tenant_id: Id, membership_id: Id, on: Day | None = None) -> Standing:
    """Compute status and rights on a date, today by default"""
    return app().memberships.standing(tenant_id, membership_id, on)


@route("GET", f"{MEMBERSHIP}/history", Role.READER)
def get_history(
    tenant_id: Id, membership_id: Id, cursor: str | None = None, limit: Limit = 100
) -> Page[Change]:
    """List writes, detections and events, newest first"""
    return app().memberships.history(tenant_id, membership_id, cursor, limit)


@route("PUT", f"{MEMBERSHIP}/terms/<term_id>", Role.STAFF)
def put_term(tenant_id: Id, membership_id: Id, term_id: Id, body: TermIn) -> Record:
    """Add or correct a term, enrolling the membership if it is new"""
    term = body.model_dump()
    return app().memberships.put_term(tenant_id, membership_id, term_id, **term, actor=actor())


@route("DELETE", f"{MEMBERSHIP}/terms/<term_id>", Role.STAFF)
def remove_term(tenant_id: Id, membership_id: Id, term_id: Id) -> Record:
    """Remove a term for good, even one that has not arrived yet"""
    return app().memberships.remove_term(tenant_id, membership_id, term_id, actor=actor())


@route("POST", f"{MEMBERSHIP}/renewals", Role.STAFF)
def renew(tenant_id: Id, membership_id: Id, body: RenewalIn) -> Record:
    """Renew by a period such as P1M"""
    return app().memberships.renew(tenant_id, membership_id, **body.model_dump(), actor=actor())


@route("PUT", f"{MEMBERSHIP}/cancellation", Role.STAFF)
def cancel(tenant_id: Id, membership_id: Id, body: CancellationIn) -> Record:
    """Cancel after a last day, or now"""
    last_day = None if isinstance(body.last_day, str) else body.last_day
    return app().memberships.cancel(tenant_id, membership_id, last_day, actor=actor())


@route("DELETE", f"{MEMBERSHIP}/cancellation", Role.STAFF)
def withdraw_cancellation(tenant_id: Id, membership_id: Id) -> Record:
    """Withdraw the cancellation"""
    return app().memberships.withdraw_cancellation(tenant_id, membership_id, actor=actor())


@route("POST", f"{MEMBERSHIP}/freezes", Role.STAFF)
def freeze(tenant_id: Id, membership_id: Id, body: FreezeIn) -> Record:
    """Freeze"""
    return app().memberships.freeze(tenant_id, membership_id, **body.model_dump(), actor=actor())


@route("PUT", f"{MEMBERSHIP}/freezes/<starts_on>", Role.STAFF)
def end_freeze(tenant_id: Id, membership_id: Id, starts_on: Day, body: FreezeEndIn) -> Record:
    """Move a freeze's last day, to end it early or late"""
    return app().memberships.end_freeze(
        tenant_id, membership_id, starts_on, body.ends_on, actor=actor()
    )


@route("DELETE", f"{MEMBERSHIP}/freezes/<starts_on>", Role.STAFF)
def remove_freeze(tenant_id: Id, membership_id: Id, starts_on: Day) -> Record:
    """Remove a freeze"""
    before = check_date("starts_on", starts_on) - DAY
    return app().memberships.end_freeze(tenant_id, membership_id, starts_on, before, actor=actor())


@route("POST", f"{MEMBERSHIP}/erasure", Role.STAFF)
def erase(tenant_id: Id, membership_id: Id) -> Counted:
    """Terminate a membership and delete all but a tombstone"""
    app().memberships.erase(tenant_id, membership_id)
    return Counted(1)
