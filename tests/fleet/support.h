// A profiler in the test's own process, and a client for the servers that tests start on loopback.
#pragma once

#include "tests/support/report.h"

#include <pmcsdk/render.h>

// Runs in a folder of its own, and reads no PMCSDK_ variable.
class InProcessTest : public testing::Test
{
protected:
    void SetUp() override;
    void TearDown() override;

    void Start() { ASSERT_EQ(pmcsdk_start(&options_), 0) << pmcsdk_last_error(); }
    Report Parse(const std::string &json) const;

    const std::string home_ = Built(".");
    Folder folder_;
    pmcsdk_options options_ = PMCSDK_OPTIONS_INIT;
};

// The same with an endpoint, which is started. It needs //:pmcsdk_http.
class EndpointTest : public InProcessTest
{
protected:
    void SetUp() override;

    int port_ = 0;
};

// Everything so far, or with `window` that.
std::string Render(const char *format, pmcsdk_window *window = nullptr);

// Finished calls of a scope, of so much CPU time each.
void Call(const std::string &scope, int calls, double cpu_ms = 0);

// A series' name and labels -> its value. Fails the test if one comes twice.
std::map<std::string, double> SeriesIn(const std::string &metrics);

struct Response {
    int status = 0; // if the server has closed the connection without one
    std::map<std::string, std::string> headers;
    std::string body;
};

class Client
{
public:
    explicit Client(int port);
    ~Client();
    Client(const Client &) = delete;
    Client &operator=(const Client &) = delete;

    Client &Send(const std::string &text);
    Client &Ask(const std::string &path, const std::string &host = "localhost");

    // Reads to the end of the connection.
    Response Receive();

private:
    int socket_;
};

Response Get(int port, const std::string &path);

// Waits until `read` gives a text in which a port of loopback follows `words`. 0 if it never does.
int PortIn(const std::function<std::string()> &read,
           const std::string &words = "pmcsdk: listening on http://");

// Whether we could listen on it.
bool IsFree(int port);

// Whether something listens on it. Unlike the above, that does not take the port for a moment.
bool Accepts(int port);

// `command`, with its errors among its output.
Command WithErrors(const Command &command);
