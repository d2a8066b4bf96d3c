"""The forms of fence and quiet that a whole wave or workgroup calls together."""

from shmemtest.api import Axes, Axis, Callers, View

from .fence_quiet import Fence, Messages, Quiet

_GROUP_LEVELS = ("wave", "wg")
_GROUP_MESSAGES = Axes(
    call=Axis(("put_nbi", "put", "put_signal_nbi"), routine=True, quick=("put_nbi",)),
    ctx=Axis(("default",), meaning="the context of the calls"),
)


class GroupFence(Fence):
    """A fence that a whole wave or workgroup calls orders that group's puts to a PE."""

    name = "group_fence"
    levels = _GROUP_LEVELS
    axes = Axes(**Fence.axes | _GROUP_MESSAGES)
    aliases = {}

    def order(self, writer: Callers, ctx: View | None) -> None:
        writer.group_fence()


class GroupQuiet(Quiet):
    """A quiet that a whole wave or workgroup calls completes that group's puts."""

    name = "group_quiet"
    levels = _GROUP_LEVELS
    foundation = False
    axes = Axes(**Quiet.axes | _GROUP_MESSAGES)
    aliases = {}

    def send(
        self, writer: Callers, rows: Messages, dest: View, source: View, pe: int, ctx: View | None
    ) -> None:
        rows.send(writer, dest, source, pe, ctx)
        writer.group_quiet()
