/* SPDX-License-Identifier: BSD-3-Clause */

/* The table of commands, and the help that it gives. */

#include <stdio.h>
#include <string.h>

#include "base/status.h"
#include "commands/connections.h"
#include "commands/create.h"
#include "commands/inspect.h"
#include "commands/requests.h"
#include "commands/rss.h"
#include "commands/runner.h"
#include "modes/options.h"
#include "shell/command_table.h"
#include "shell/script.h"

static int
command_help(const struct arguments *arguments)
{
	const char *word = argument(arguments, "COMMAND"), *name, *help;
	bool found = false;

	for (const struct command *command = all_commands; command->syntax != NULL; command++) {
		size_t length = strcspn(command->syntax, " ");

		if (word != NULL &&
		    (strlen(word) != length || strncasecmp(word, command->syntax, length) != 0))
			continue;
		printf("%s\n    %s\n", command->syntax, command->help);
		found = true;
	}
	for (unsigned int i = 0;
	     word != NULL && strcasecmp(word, "start") == 0 && options_of_runs(i, &name, &help);
	     i++)
		printf("    %-14s %s\n", name, help);
	return found ? STATUS_OK : usage_error("no command is called '%s'; see 'help'", word);
}

#define REMOTE "[size N] [remote MR] [addr N] [rkey N]"

const struct command all_commands[] = {
	{"help [COMMAND]",
	 "Describe the commands. Tab completes a word, and ? lists what may follow.", command_help},
	{"show devices", "List the RDMA devices.", command_show_devices},
	{"show gids", "List their addresses.", command_show_gids},
	{"show workers",
	 "List the workers of the shell and of a running test, and how busy they are.",
	 command_show_workers},
	{"show qps", "List the QPs made here.", command_show_qps},
	{"show mrs", "List the memory regions made here.", command_show_mrs},
	{"show memory MR [offset N] [size N]", "Print bytes of a region, by default the first 64.",
	 command_show_memory},
	{"show rss RSS", "Print an RSS table, and the frames that each WQ has had.",
	 command_show_rss},
	{"show xstats DEVICE|QP [worker N]",
	 "Print the counters of a device, of one of its workers, or of a QP.", command_show_xstats},
	{"clear xstats DEVICE", "Set a device's counters to zero.", command_clear_xstats},
	{"dump [DEVICE]", "Describe every object, a running test's too.", command_dump},
	{"explain QP", "Say why a QP has failed, or how far it has come.", command_explain},
	{"create qp NAME DEVICE [type rc|uc] [qp-num N]", "Make a QP.", command_create_qp},
	{"create mr NAME DEVICE SIZE [rkey N]", "Make a region that peers may read and write.",
	 command_create_mr},
	{"create rss NAME DEVICE NB_WQS [udp-port N]",
	 "Spread frames over that many WQs, which count and drop them.", command_create_rss},
	{"set rss RSS WQS", "Fill the table with a list of WQs, such as 0,0,1, again and again.",
	 command_set_rss},
	{"destroy OBJECT", "Destroy a QP, a region or an RSS table.", command_destroy},
	{"pair QP PEER_QP [mtu N] [timeout TIME]", "Connect two QPs made here to each other.",
	 command_pair},
	{"establish QP ADDR QP_NUM PSN [mtu N] [timeout TIME]",
	 "Connect a QP to a peer with that QP number and first PSN.", command_establish},
	{"listen QP PORT", "Accept the next connection to a port with this QP.", command_listen},
	{"connect QP ADDR PORT [mtu N] [timeout TIME]", "Connect a QP through the CM.",
	 command_connect},
	{"disconnect QP", "End a connection that the CM made.", command_disconnect},
	{"reset QP", "Make a QP ready to be connected again.", command_reset},
	{"fill MR TEXT", "Fill a region with a text, again and again.", command_fill},
	{"post recv QP MR [size N]", "Post a receive into a region.", command_post_recv},
	{"post send QP MR [size N]", "Send a region, and wait for the completion.",
	 command_post_send},
	{"post write QP MR " REMOTE, "Write a region to one made here, or to an address and key.",
	 command_post_write},
	{"post read QP MR " REMOTE, "Read into a region likewise.", command_post_read},
	{"capture start DEVICE FILE", "Write a software device's frames to a pcapng file.",
	 command_capture_start},
	{"capture stop DEVICE", "End the capture.", command_capture_stop},
	{"start [OPTIONS...]",
	 "Start tests in the background, with the options of the command line.", command_start},
	{"stop", "End them, and print the result so far.", command_stop},
	{"wait", "Wait for them to end.", command_wait},
	{"sleep TIME", "Let time pass, while the devices go on answering.", command_sleep},
	{"load FILE", "Run the commands in a file, up to the first that fails.", command_load},
	{"try COMMAND...", "Run a command, and go on even if it fails.", command_try},
	{"quit", "Stop the tests, destroy everything and leave.", command_quit},
	{0},
};
