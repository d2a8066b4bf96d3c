"""The corpus, with an encoder that sends each delay as a step that no runner knows."""

from plan.corpus import Corpus

from shmemtest.backends import wire

__all__ = ["Corpus"]
_lane = wire._Encoder.lane


def lane(self, *arguments):
    first = _lane(self, *arguments)
    for step in self.steps:
        step[0] = 15 if step[0] == wire.Op.DELAY else step[0]
    return first


wire._Encoder.lane = lane
