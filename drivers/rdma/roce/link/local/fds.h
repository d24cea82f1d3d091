/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_LOCAL_FDS_H
#define ROCE_LINK_LOCAL_FDS_H

/*
 * Descriptors that a forked child does not keep. Peers learn of a death from a socket that closes,
 * and a port is free once its socket has.
 */

/* Takes the result of a call that makes a descriptor. Returns that, or -errno. */
int roce_fd_adopt(int result);

/* Does nothing with a negative one. */
void roce_fd_close(int fd);

#endif /* ROCE_LINK_LOCAL_FDS_H */
