"""Prints the StableHLO of a small residual network, in generic form."""

import jax
import jax.numpy as jnp


def network(x, weights):
    for up, down in weights:
        x = x + jnp.tanh(x @ up) @ down
    return x


weights = [(jnp.ones((16, 32)), jnp.ones((32, 16)))] * 5
module = jax.jit(network).lower(jnp.ones((4, 16)), weights).compiler_ir()
print(module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True))
