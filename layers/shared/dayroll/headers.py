"""The column headers that name each field, in roster files and workspace files."""

import re

# For each field: its other headers, folded, in groups from the surest to the least sure.
_ALIASES = {
    "membership_id": [
        "membershipnumber membershipno subscriptionid contractid contractnumber",
        "id",
    ],
    "member_id": ["membernumber memberno", "userid", "customerid", "contactid", "clientid"],
    "starts_on": [
        "start startdate starts startsat startedat startedon validfrom from begins begindate "
        "membershipstart membershipstartdate datestart periodstart currentperiodstart",
        "joined joindate joinedon datejoined membersince signupdate",
    ],
    "ends_on": [
        "end enddate ends endsat endedon expiration expirationdate expiry expirydate expires "
        "expiresat expireson expiredate renewaldue renewaldate validuntil validto until to "
        "paidthrough paiduntil nextpaymentdate nextpayment nextbillingdate membershipend dateend "
        "membershipenddate membershipexpiration membershipexpiry periodend currentperiodend"
    ],
    "plan": ["planname", "membershiptype", "membershiplevel", "membershipname", "level"],
    "status": ["membershipstatus subscriptionstatus memberstatus"],
    "grace_days": ["grace graceperiod graceperioddays"],
    "tenant_id": ["tenant workspace workspaceid"],
    "timezone": ["tz"],
    "person": ["email", "emailaddress", "useremail", "username", "userlogin"],
    "company_id": ["company"],
    "reminder_days": ["reminders"],
}


def fold(header: str) -> str:
    """Remove a header's case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", header.casefold())


def known_headers(*fields: str) -> dict[str, tuple[str, int]]:
    """Map each folded header of these fields to its field and rank. A field's own name ranks 0."""
    return {
        header: (field, rank)
        for field in fields
        for rank, headers in enumerate([fold(field), *_ALIASES.get(field, ())])
        for header in headers.split()
    }
