"""A GRU over a sequence, with its own backward pass, which may feed a linear readout back as an input.

Autograd spends most of a small GRU's time on bookkeeping for each step. Here all that does not depend on the
gradient is computed for every step at once, and steps are laid out [units, batch], so that each gate is contiguous.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, drive: Tensor, start: Tensor, weight: Tensor, keep: Tensor | None, read: Tensor | None, feed: Tensor
    ) -> Tensor:
        steps, (size, batch) = len(drive), start.shape
        gates, states = drive.clone(), drive.new_empty(steps, size, batch)
        reset, update, echo, new = (part.unbind() for part in gates.split(size, dim=1))
        mixed, switches, outputs = gates[:, : 3 * size].unbind(), gates[:, : 2 * size].unbind(), states.unbind()
        state = start
        for t in range(steps):
            if t and read is not None:
                gates[t].addcmul_(feed, (read[t - 1] * outputs[t - 1]).sum(0))
            mixed[t].addmm_(weight, state)
            switches[t].sigmoid_()
            state = torch.lerp(new[t].addcmul_(reset[t], echo[t]).tanh_(), state, update[t], out=outputs[t])
            if keep is not None:
                state = state * keep[t]
        ctx.save_for_backward(gates, states, start, weight, keep, read, feed)
        return states

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        gates, states, start, weight, keep, read, feed = ctx.saved_tensors
        steps, size, batch = states.shape
        reset, update, echo, new = gates.split(size, dim=1)
        before = torch.cat([start[None], states[:-1] if keep is None else states[:-1] * keep[:-1]])
        # Each gate's gradient is the state's gradient times a slope, which the loop multiplies in place.
        slopes = torch.empty_like(gates)
        d_reset, d_update, d_echo, d_new = slopes.split(size, dim=1)
        torch.ops.aten.tanh_backward(1 - update, new, grad_input=d_new)
        torch.mul(d_new, reset, out=d_echo)
        torch.ops.aten.sigmoid_backward(d_new * echo, reset, grad_input=d_reset)
        torch.ops.aten.sigmoid_backward(before - new, update, grad_input=d_update)
        grouped, mixed = slopes.view(steps, 4, size, batch).unbind(), slopes[:, : 3 * size].unbind()
        totals, updates, back = upstream.clone(memory_format=torch.contiguous_format), update.unbind(), weight.T
        carried, d_fed, d_weight = torch.zeros_like(start), start.new_zeros(steps, 1, batch), torch.zeros_like(weight)
        for t, total in reversed(list(enumerate(totals.unbind()))):
            total.add_(carried) if keep is None else total.addcmul_(carried, keep[t])
            if read is not None and t + 1 < steps:
                total.addcmul_(read[t], torch.mm(feed.T, slopes[t + 1], out=d_fed[t]))
            grouped[t].mul_(total)
            carried = (total * updates[t]).addmm_(back, mixed[t])
            d_weight.addmm_(mixed[t], before[t].T)
        if read is None:
            return slopes, carried, d_weight, None, None, None
        d_feed = (slopes[1:] @ (read * states).sum(1)[:-1, :, None]).sum(0)
        return slopes, carried, d_weight, None, d_fed * states, d_feed


def gru_scan(
    weights: Iterable[Tensor], inputs: Tensor, start: Tensor, keep: Tensor | None = None, read: Tensor | None = None
) -> Tensor:
    """The states [steps, units, batch] for inputs [steps, features, batch], from `start` [units, batch].

    `weights` are a GRUCell's parameters. `keep` multiplies each state on its way to the next step. With `read`, each
    state's sum of products with it is added to the next step's first input. Both are shaped like the states.
    """
    (weight_in, recurrent, bias_in, bias_recurrent), size = weights, len(start)
    with torch.autocast(inputs.device.type, enabled=False):
        # The rows are the reset gate, the update gate, and the recurrent and the input part of the new state.
        weight = torch.cat([weight_in[: 2 * size], torch.zeros_like(weight_in[:size]), weight_in[2 * size :]])
        bias = torch.cat([(bias_in + bias_recurrent)[: 2 * size], bias_recurrent[2 * size :], bias_in[2 * size :]])
        with_ones = torch.nn.functional.pad(inputs.float(), (0, 0, 0, 1), value=1.0)
        drive = torch.cat([weight, bias[:, None]], dim=1).expand(len(inputs), -1, -1).bmm(with_ones)
        return _Scan.apply(drive, start.float().contiguous(), recurrent, keep, read, weight[:, :1])
