"""A mixture-of-experts layer: tokens go to the experts that they choose, and results come back."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from shmemtest.api import DEVICE_LEVELS, Array, Axes, Axis, Callers, Case, Group, View, fold

from .workload import ELEMENT, ELEMENT_BYTES, ROUNDS, Notifications, Workload

_CHOICES = 2  # experts for each token
_DROPPED = -1


class MixtureOfExperts(Workload):
    """Experts serve as many tokens as a header tells them, and each result reaches its token."""

    name = "moe"
    subjects = ("put", "put_nbi")
    levels = ("host", *DEVICE_LEVELS)  # a stream's arguments are fixed before its data comes
    timed_bytes = 1 << 14  # of one token
    axes = Axes(
        routing=Axis(("random", "hot", "sparse"), meaning="how tokens are spread over the experts"),
        count=Axis((17, 1852), quick=(17,), low=1, meaning="elements in a token"),
        tokens=Axis((5,), full=(128,), low=1, high=4096, meaning="tokens on each PE"),
        experts=Axis((2,), full=(32,), low=1, high=256, meaning="experts on each PE"),
        **ROUNDS,
    )

    def objection(self, case: Case) -> str | None:
        if case.timed and case.routing == "sparse":
            return "only rounds that drop no choice are timed"
        return super().objection(case)

    def traffic(self, case: Case) -> tuple[int, float]:
        return 2 * case.tokens * _CHOICES * case.count * ELEMENT_BYTES, 1

    def prepare(self, group: Group, case: Case) -> Callable[[], None]:
        return _Layer(group, case).one_round


class _Layer:
    """The buffers and steps of one layer, which needs no barrier.

    Expert e is number e mod `case.experts` on PE e div `case.experts`.
    """

    def __init__(self, group: Group, case: Case) -> None:
        self.group, self.plan, self.case = group, group.plan, case
        plan, pairs = group.plan, case.tokens * _CHOICES
        self.weights = plan.source(ELEMENT, (case.experts, case.count))
        # By local expert and sender. A header holds a count, and then each token's place.
        self.inbox = plan.scratch(
            ELEMENT, (case.experts, plan.pes, pairs, case.count), name="inbox"
        )
        self.headers = plan.buffer("header", "int64", (case.experts, plan.pes, 1 + pairs), fill=0)
        self.results = plan.scratch(ELEMENT, (pairs, case.count), name="results")
        self.output = plan.scratch(ELEMENT, (case.tokens, case.count), name="output")
        self.notifications = Notifications(group, (2, plan.pes))
        self.dispatched, self.served = self.notifications.words[0], self.notifications.words[1]
        plan.ignore(self.headers)

    def one_round(self) -> None:
        plan, case = self.plan, self.case
        tokens, routes = plan.source(ELEMENT, (case.tokens, case.count)), self.draw_routes()
        headers = plan.source("int64", self.headers.shape, fill=lambda pe: self.header(routes[pe]))
        self.notifications.next_round()
        for pe in plan.world:
            me = self.group.on(pe)
            self.dispatch(me, pe, tokens, routes[pe], headers)
            self.serve(me, pe)
            self.combine(me, tokens, routes[pe])
        seen = self.output if case.timed else self.group.everyone.snapshot(self.output, final=False)
        for pe, token in product(plan.world, range(case.tokens)):
            chosen = routes[pe, token * _CHOICES :][:_CHOICES].tolist()
            wanted = self.expected(tokens[token].of(pe), chosen)
            plan.expect(seen[token], on=pe, equals=wanted, rule=self.notifications.rule)

    def draw_routes(self) -> Array:
        """For each PE, the expert at each place. Place p is a choice of token p div _CHOICES."""
        plan, case = self.plan, self.case
        draws = plan.inputs("uint", (plan.pes, case.tokens * _CHOICES)).of(0).array()
        routes: Array = draws.astype(np.int64) % (plan.pes * case.experts)
        if case.routing == "hot":
            routes[:] = 0
        elif case.routing == "sparse":
            routes[draws >> 31 == 1] = _DROPPED
            routes[1:2] = _DROPPED  # a PE that sends nothing
        return routes

    def header(self, routes: Array) -> Array:
        """What one sender tells each local expert of each PE."""
        rows = np.zeros(self.headers.shape, np.int64)
        for local, owner in np.ndindex(rows.shape[:2]):
            places = np.flatnonzero(routes == owner * self.case.experts + local)
            rows[local, owner, : 1 + len(places)] = (len(places), *places)
        return rows

    def dispatch(self, me: Callers, pe: int, tokens: View, routes: Array, headers: View) -> None:
        for owner in self.plan.world:
            for local in range(self.case.experts):
                places = np.flatnonzero(routes == owner * self.case.experts + local).tolist()
                for slot, place in enumerate(places):
                    token = tokens[place // _CHOICES]
                    me.put_nbi(self.inbox[local][pe][slot], token, len(token), owner)
                me.put_nbi(self.headers[local][pe], headers[local][owner], 1 + len(places), owner)
            self.notifications.post(me, owner, self.dispatched[pe])

    def serve(self, me: Callers, pe: int) -> None:
        """Apply this PE's experts to the tokens that its received headers announce."""
        header = self.plan.register("int64", self.headers.shape[-1], name="received")
        count, places = header[0], header[1:]
        for sender in self.plan.world:
            self.notifications.wait(me, self.dispatched[sender])
            for local in range(self.case.experts):
                me.snapshot(self.headers[local][sender], into=header)
                with me.repeat(count) as slot:
                    token = self.inbox[local][sender][slot]
                    me.combine(token, self.weights[local], "prod")
                    place = me.calc(places[slot], "add", 0)  # an index is a plain register
                    me.put(self.results[place], token, len(token), sender)
            self.notifications.post(me, sender, self.served[pe])

    def combine(self, me: Callers, tokens: View, routes: Array) -> None:
        me.overwrite(self.output, tokens)
        for owner in self.plan.world:
            self.notifications.wait(me, self.served[owner])
        for place in np.flatnonzero(routes != _DROPPED).tolist():
            me.combine(self.output[place // _CHOICES], self.results[place], "sum")

    def expected(self, token: Any, chosen: list[int]) -> Any:
        """The token, plus its product with the weights of each expert that it chose."""
        homes = (divmod(expert, self.case.experts) for expert in chosen if expert != _DROPPED)
        results = (fold("prod", (token, self.weights[local].of(owner))) for owner, local in homes)
        return fold("sum", (token, *results))
