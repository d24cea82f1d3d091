# SPDX-License-Identifier: BSD-3-Clause

# What the drivers use of a NIC only where it, or the kernel, has it.
