#pragma once

// The pieces of a page that needs no other file and runs no script.

#include "client/cli/describe.h"

namespace rbm::cli {

std::string EscapeHtml(std::string_view text);

std::string HtmlPage(std::string_view title, std::string_view body);
// A heading and a sentence, both plain text, above some markup.
std::string HtmlSection(std::string_view heading, std::string_view caption, std::string_view body);
std::string HtmlFacts(const TextRows& facts);
// The first row has the headings.
std::string HtmlTable(const TextRows& rows);
std::string HtmlImage(std::string_view png, std::string_view description);

}  // namespace rbm::cli
