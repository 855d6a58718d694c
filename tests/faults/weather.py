"""What real AWS does to a call and no emulator shows, drawn from a seeded generator."""

import json
from collections import Counter, defaultdict

from botocore.exceptions import ConnectTimeoutError, ReadTimeoutError

from tests.support.wire import Crash, error, reply

_SORT_KEYS = {"pk": "sk", "wake_pk": "wake_at", "due_pk": "due_at", "list_pk": "list_sk"}


class Weather:
    """An answer for `intercepted`. `rate` is the share of calls that meet a passing fault."""

    def __init__(self, random, rate, crash_rate=0.0, index_lag=0.0):
        self.random, self.rate = random, rate
        self.crash_rate, self.index_lag = crash_rate, index_lag
        self.dead = False
        self.injected = Counter()
        self._once_seen = defaultdict(list)
        self._spell = []

    def __call__(self, call):
        if self.dead:
            raise Crash
        if self.random.random() < self.crash_rate:
            fault = self.random.choice([self.crash_before, self.crash_after])
        elif self._spell:
            fault = self._spell.pop()
        elif self.random.random() < self.rate:
            fault = self.random.choice(self._possible(call))
        elif "IndexName" in call.body and self.random.random() < self.index_lag:
            fault = self.random.choice([self.stale_index_rows, self.missing_index_rows])
        else:
            return self._remember(call) if "IndexName" in call.body else None
        self.injected[fault.__name__] += 1
        return fault(call)

    def _possible(self, call):
        faults = [self.time_out, self.lost_reply]
        if call.service != "s3":
            faults += [self.throttle, self.server_error]
        if self.crash_rate:
            faults.append(self.outage)
        if call.operation in ("TransactWriteItems", "PutItem"):
            faults += [self.conflict, self.conflict, self.lost_reply]
        if call.operation == "BatchGetItem":
            faults += [self.unprocessed] * 3
        if call.operation in ("SendMessageBatch", "PutEvents"):
            faults += [self.partial_batch] * 3
        if call.operation == "Query" and call.body["ScanIndexForward"]:
            faults += [self.empty_page, self.short_page]
        return faults

    def crash_before(self, call):
        self.dead = True
        raise Crash

    def crash_after(self, call):
        call.send()
        self.crash_before(call)

    def time_out(self, call):
        raise ConnectTimeoutError(endpoint_url="injected")

    def outage(self, call):
        """Outlasts the SDK's retries, and the first try may have been made."""
        self._spell = [self.time_out] * self.random.randint(5, 14)
        self.random.choice([self.time_out, self.lost_reply])(call)

    def lost_reply(self, call):
        """Without its request token, so the resend meets its own write as a failed condition."""
        body = call.body
        call.send(body if body.pop("ClientRequestToken", None) else None)
        raise ReadTimeoutError(endpoint_url="injected")

    def throttle(self, call):
        return error("ThrottlingException")

    def server_error(self, call):
        return error("InternalServerError", 500)

    def conflict(self, call):
        if call.operation == "PutItem":
            return error("TransactionConflictException")
        reasons = [{"Code": "None"} for _ in call.body["TransactItems"]]
        code = self.random.choice(["TransactionConflict", "ThrottlingError"])
        self.random.choice(reasons)["Code"] = code
        return error("TransactionCanceledException", CancellationReasons=reasons)

    def unprocessed(self, call):
        ((table, asked),) = call.body["RequestItems"].items()
        if len(keys := asked["Keys"]) == 1:  # With nothing processed, DynamoDB throttles instead.
            return self.throttle(call)
        cut = self.random.randrange(1, len(keys))
        done, left = ({table: asked | {"Keys": part}} for part in (keys[:cut], keys[cut:]))
        answer = json.loads(call.send({"RequestItems": done}).content)
        return reply(answer | {"UnprocessedKeys": left})

    def partial_batch(self, call):
        entries = call.body["Entries"]
        taken = [self.random.random() < 0.5 for _ in entries]
        sent = [entry for entry, ok in zip(entries, taken, strict=True) if ok]
        answer = json.loads(call.send(call.body | {"Entries": sent}).content) if sent else {}
        if call.operation == "PutEvents":
            results = [{"EventId": "e"} if ok else {"ErrorCode": "InternalFailure"} for ok in taken]
            return reply({"FailedEntryCount": taken.count(False), "Entries": results})
        failed = [{"Id": e["Id"], "Code": "InternalError"} for e in entries if e not in sent]
        return reply({"Successful": answer.get("Successful", []), "Failed": failed})

    def empty_page(self, call):
        body = call.body
        values, partition = (
            body["ExpressionAttributeValues"],
            body["ExpressionAttributeNames"]["#0"],
        )
        bounded = any(op in body["KeyConditionExpression"] for op in ("BETWEEN", ">="))
        start = {"pk": {"S": "!"}, "sk": {"S": "!"}, partition: values[":0"]}
        start[_SORT_KEYS[partition]] = values[":1"] if bounded else {"S": " "}
        key = body.get("ExclusiveStartKey", start)
        return reply({"Items": [], "Count": 0, "LastEvaluatedKey": key})

    def short_page(self, call):
        return call.send(call.body | {"Limit": 1})

    def missing_index_rows(self, call):
        answer = json.loads(self._remember(call).content)
        return reply(answer | {"Items": [i for i in answer.get("Items", []) if self._toss()]})

    def stale_index_rows(self, call):
        """Rows as the index once had them, in place of what it has now."""
        answer = json.loads(call.send().content)
        earlier = [item for item in self._once_seen[self._partition(call)] if self._toss()]
        rows = {(i["pk"]["S"], i["sk"]["S"]): i for i in [*answer.get("Items", []), *earlier[-6:]]}
        return reply(answer | {"Items": list(rows.values())})

    def _remember(self, call):
        response = call.send()
        self._once_seen[self._partition(call)] += json.loads(response.content).get("Items", [])
        return response

    def _partition(self, call):
        return call.body["ExpressionAttributeValues"][":0"]["S"]

    def _toss(self):
        return self.random.random() < 0.5
