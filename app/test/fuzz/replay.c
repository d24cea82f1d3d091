/* SPDX-License-Identifier: BSD-3-Clause */

/* Stands in for libFuzzer: gives a target each file that is named. */

#include <sys/stat.h>

#include "fuzz.h"

int
main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		FILE *file = fopen(argv[i], "rb");
		struct stat status;
		uint8_t *data;

		fprintf(stderr, "replaying %s\n", argv[i]);
		REQUIRE(file != NULL && fstat(fileno(file), &status) == 0);
		data = malloc(status.st_size);
		REQUIRE(data != NULL &&
			fread(data, 1, status.st_size, file) == (size_t)status.st_size);
		fclose(file);
		LLVMFuzzerTestOneInput(data, status.st_size);
		free(data);
	}
	return 0;
}
