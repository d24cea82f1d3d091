/* SPDX-License-Identifier: BSD-3-Clause */

/* Copying control structs, which travel with the size that the caller compiled. */

#include <string.h>

#include "base/base.h"

bool
rdma_is_zero(const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (((const unsigned char *)bytes)[i] != 0)
			return false;
	return true;
}

void
rdma_copy_out(void *to, size_t to_size, const void *from, size_t from_size)
{
	memset(to, 0, to_size);
	if (from != NULL)
		memcpy(to, from, RTE_MIN(to_size, from_size));
}

int
rdma_copy_in(const struct rte_rdma_dev *dev, const char *what, void *ours, size_t our_size,
	     const void *theirs, size_t their_size)
{
	rdma_copy_out(ours, our_size, theirs, their_size);
	if (theirs != NULL && their_size > our_size &&
	    !rdma_is_zero((const char *)theirs + our_size, their_size - our_size))
		return RDMA_REFUSE(dev, E2BIG,
				   "%s of %zu bytes sets a field past the %zu known here", what,
				   their_size, our_size);
	return 0;
}
