/* The files of page/, as embed.sh has joined them. */
#pragma once

/* The text of the page up to its data, with its body left open. */
extern const unsigned char pmcsdk_html_page[];
