#include "tests/fleet/support.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <unistd.h>

namespace
{

int Append(void *text, const void *data, size_t size)
{
    static_cast<std::string *>(text)->append(static_cast<const char *>(data), size);
    return 0;
}

double CpuMs()
{
    timespec now = {};

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) / 1e6;
}

sockaddr_in Loopback(int port)
{
    return {AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
}

} // namespace

void InProcessTest::SetUp()
{
    options_.ignore_environment = 1;
    options_.hz = 1000;
    options_.backend = PMCSDK_BACKEND_TIMER; // which holds no descriptor, and warns of nothing
    ASSERT_EQ(chdir(folder_.path().c_str()), 0);
}

void InProcessTest::TearDown()
{
    pmcsdk_stop();
    EXPECT_EQ(chdir(home_.c_str()), 0);
}

Report InProcessTest::Parse(const std::string &json) const
{
    WriteFile(folder_ / "parsed", json);
    return Report(folder_ / "parsed");
}

void EndpointTest::SetUp()
{
    InProcessTest::SetUp();
    const int errors = dup(STDERR_FILENO), file = creat("errors", 0600);

    dup2(file, STDERR_FILENO);
    options_.listen = "0";
    Start();
    port_ = PortIn([] { return ReadFile("errors"); });
    dup2(errors, STDERR_FILENO);
    close(errors);
    close(file);
    ASSERT_NE(port_, 0);
}

std::string Render(const char *format, pmcsdk_window *window)
{
    std::string text;

    EXPECT_EQ(window != nullptr ? pmcsdk_window_render(window, format, Append, &text)
                                : pmcsdk_render(format, Append, &text),
              0)
        << pmcsdk_last_error();
    return text;
}

void Call(const std::string &scope, int calls, double cpu_ms)
{
    for (int i = 0; i < calls; i++) {
        pmcsdk_scope region;
        uint32_t cache = 0;

        pmcsdk_scope_enter(&region, scope.c_str(), &cache);
        for (const double end = CpuMs() + cpu_ms; CpuMs() < end;)
            continue;
        pmcsdk_scope_leave(&region);
    }
}

std::map<std::string, double> SeriesIn(const std::string &metrics)
{
    std::map<std::string, double> series;

    for (const std::string &line : Split(metrics, '\n')) {
        const size_t space = line.rfind(' ');

        if (line.at(0) != '#') {
            EXPECT_TRUE(series.emplace(line.substr(0, space), std::stod(line.substr(space))).second)
                << line;
        }
    }
    return series;
}

Client::Client(int port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))
{
    const sockaddr_in address = Loopback(port);
    const timeval patience = {60, 0};

    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    EXPECT_TRUE(port != 0 &&
                connect(socket_, reinterpret_cast<const sockaddr *>(&address), sizeof address) == 0)
        << "port " << port;
}

Client::~Client()
{
    close(socket_);
}

Client &Client::Send(const std::string &text)
{
    EXPECT_EQ(send(socket_, text.data(), text.size(), MSG_NOSIGNAL), ssize_t(text.size()));
    return *this;
}

Client &Client::Ask(const std::string &path, const std::string &host)
{
    return Send("GET " + path + " HTTP/1.0\r\nHost: " + host + "\r\n\r\n");
}

Response Client::Receive()
{
    std::string text;
    Response response;
    char block[4096];
    ssize_t bytes = 0;

    while ((bytes = read(socket_, block, sizeof block)) > 0)
        text.append(block, bytes);
    EXPECT_FALSE(bytes < 0 && errno == EAGAIN) << "the server hung";
    const size_t end = text.find("\r\n\r\n");
    if (end == std::string::npos)
        return response;
    response.status = std::stoi(text.substr(text.find(' ')));
    response.body = text.substr(end + 4);
    for (const std::string &line : Split(text.substr(0, end + 1), '\n'))
        if (const size_t colon = line.find(": "); colon != std::string::npos)
            response.headers[line.substr(0, colon)] =
                line.substr(colon + 2, line.size() - colon - 3);
    return response;
}

Response Get(int port, const std::string &path)
{
    return Client(port).Ask(path).Receive();
}

int PortIn(const std::function<std::string()> &read, const std::string &words)
{
    const std::string before = words + "127.0.0.1:";
    std::string text;

    if (Eventually([&] { return (text = read()).find('\n', text.find(before)) != text.npos; }))
        return std::stoi(text.substr(text.find(before) + before.size()));
    ADD_FAILURE() << "no port in: " << text;
    return 0;
}

bool IsFree(int port)
{
    const sockaddr_in address = Loopback(port);
    const int fd = socket(AF_INET, SOCK_STREAM, 0), yes = 1;

    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    const bool is_free =
        bind(fd, reinterpret_cast<const sockaddr *>(&address), sizeof address) == 0;
    close(fd);
    return is_free;
}

bool Accepts(int port)
{
    const sockaddr_in address = Loopback(port);
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool accepts =
        connect(fd, reinterpret_cast<const sockaddr *>(&address), sizeof address) == 0;

    close(fd);
    return accepts;
}

Command WithErrors(const Command &command)
{
    Command whole = {"sh", "-c", "exec \"$@\" 2>&1", "sh"};

    whole.insert(whole.end(), command.begin(), command.end());
    return whole;
}
