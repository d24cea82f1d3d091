# SPDX-License-Identifier: BSD-3-Clause
"""What the lab's cases stand on; doc/contributing/lab.md has the picture."""
