"""Keeps memberships in step with Stripe, whose webhooks come doubled and in any order.

A subscription is a membership, its customer is the member, and a paid invoice is a term. Each write
is issued at its event's time, so an old webhook undoes neither a newer one nor a staff correction.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import stripe

from dayroll import Dayroll, MembershipErased

CLOCK_SKEW = timedelta(minutes=5)


@dataclass(frozen=True)
class StripeWebhooks:
    app: Dayroll
    tenant_id: str
    client: stripe.StripeClient
    signing_secret: str
    now: Callable[[], datetime] = lambda: datetime.now(UTC)

    def receive(self, body: bytes, signature: str | None) -> None:
        """Answer 200 if this returns. If it raises, answer with an error, and Stripe retries."""
        event = self.client.construct_event(body, signature, self.signing_secret)
        subject, created = event.data.object, datetime.fromtimestamp(event.created, UTC)
        # Events of one second have no order, so all but a payment read Stripe's present state.
        # `at` stays within the event's second, but grows with the delay: the later reading wins.
        at = created + min((self.now() - created + CLOCK_SKEW) / 1000, timedelta(milliseconds=999))
        with suppress(MembershipErased):
            match event.type:
                case "invoice.paid":
                    self._put_term(event.data["object"], created)
                case "charge.refunded":
                    self._review_payment(subject.payment_intent, at, restore=False)
                case "refund.failed":
                    self._review_payment(subject.payment_intent, at, restore=True)
                case "charge.dispute.closed" if subject.status == "lost":
                    self._review_payment(subject.payment_intent, at, restore=False)
                case "charge.dispute.closed" | "charge.dispute.funds_reinstated":
                    if subject.status == "won":  # An inquiry closes as warning_closed.
                        self._review_payment(subject.payment_intent, at, restore=True)
                case "customer.subscription.created":
                    if subject.cancel_at or subject.cancel_at_period_end:
                        self._copy_cancellation(subject.id, at)
                case "customer.subscription.updated":
                    changed = event.data["previous_attributes"]
                    if "cancel_at" in changed or "cancel_at_period_end" in changed:
                        self._copy_cancellation(subject.id, at)
                case "customer.subscription.deleted":
                    self._copy_cancellation(subject.id, at)

    def _put_term(self, invoice: stripe.Invoice, at: datetime) -> None:
        if (subscription_id := _subscription_id(invoice)) and (periods := _paid_periods(invoice)):
            self.app.memberships.put_term(
                self.tenant_id,
                subscription_id,
                invoice.id,
                starts_on=self._local_date(min(start for start, _ in periods)),
                ends_on=self._local_date(max(end for _, end in periods) - 1),
                member_id=invoice["customer"],
                issued_at=at,
                actor="stripe",
            )

    def _review_payment(self, intent_id: str | None, at: datetime, *, restore: bool) -> None:
        """Review each invoice that a payment paid. A charge does not name its invoice."""
        if intent_id is None:
            return
        for payment in self.client.v1.invoice_payments.list(
            {"payment": {"type": "payment_intent", "payment_intent": intent_id}, "status": "paid"}
        ).auto_paging_iter():
            with suppress(MembershipErased):  # The payment may cover other memberships too.
                self._review_term(self.client.v1.invoices.retrieve(payment["invoice"]), at, restore)

    def _review_term(self, invoice: stripe.Invoice, at: datetime, restore: bool) -> None:
        """Remove the term if all its payments have gone back. Otherwise put it, if `restore`."""
        if invoice.status != "paid" or not (subscription_id := _subscription_id(invoice)):
            return
        payments = self.client.v1.invoice_payments.list({"invoice": invoice.id, "status": "paid"})
        if all(map(self._went_back_in_full, payments.auto_paging_iter())):
            self.app.memberships.remove_term(
                self.tenant_id, subscription_id, invoice.id, issued_at=at, actor="stripe"
            )
        elif restore:
            self._put_term(invoice, at)

    def _went_back_in_full(self, payment: stripe.InvoicePayment) -> bool:
        """Whether refunds and lost disputes add up to all that a payment brought in."""
        if payment.payment.type != "payment_intent":
            return False
        api, intent_id = self.client.v1, payment.payment["payment_intent"]
        refunds = api.refunds.list({"payment_intent": intent_id}).auto_paging_iter()
        disputes = api.disputes.list({"payment_intent": intent_id}).auto_paging_iter()
        refunded = sum(r.amount for r in refunds if r.status not in ("failed", "canceled"))
        lost = sum(d.amount for d in disputes if d.status == "lost")
        return refunded + lost >= api.payment_intents.retrieve(intent_id).amount_received

    def _copy_cancellation(self, subscription_id: str, at: datetime) -> None:
        """Cancel as of the subscription's real or planned end. With neither, withdraw."""
        subscription = self.client.v1.subscriptions.retrieve(subscription_id)
        end = subscription.ended_at or subscription.cancel_at
        if end is None and subscription.cancel_at_period_end:
            end = min(item.current_period_end for item in subscription.items.auto_paging_iter())
        memberships, key = self.app.memberships, (self.tenant_id, subscription_id)
        if end is None:
            memberships.withdraw_cancellation(*key, issued_at=at, actor="stripe")
        else:
            memberships.cancel(*key, self._local_date(end - 1), issued_at=at, actor="stripe")

    def _local_date(self, timestamp: int) -> date:
        """An end is exclusive, so the last covered day is the date of the second before it."""
        return self.app.workspaces.get(self.tenant_id).today(datetime.fromtimestamp(timestamp, UTC))


def _subscription_id(invoice: stripe.Invoice) -> str | None:
    details = invoice.parent and invoice.parent.subscription_details
    return details["subscription"] if details else None


def _paid_periods(invoice: stripe.Invoice) -> set[tuple[int, int]]:
    """List the time that the lines buy. The invoice's own period looks one cycle back."""
    bought, credited, prorated = set(), set(), set()
    for line in invoice.lines.auto_paging_iter():  # An event holds only the first few lines.
        period = (line.period.start, line.period.end)
        if line.parent is None or line.period.end <= invoice.created:
            continue  # Metered usage and last period's prorations are billed in arrears.
        details = line.parent.subscription_item_details or line.parent.invoice_item_details
        if line.amount < 0:
            credited.add(period)
        elif details and details.proration:
            prorated.add(period)
        elif line.parent.subscription_item_details:  # Any other line is a one-off item.
            bought.add(period)
    # A change of price credits and charges the same time, which an earlier invoice bought.
    return bought | (prorated - credited)
