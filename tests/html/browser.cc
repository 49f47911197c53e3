#include "tests/html/browser.h"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <poll.h>
#include <stdexcept>
#include <sys/stat.h>
#include <unistd.h>

using Json = nlohmann::json;

// The DevTools protocol: JSON messages, each ended by a zero byte, on descriptors 3 and 4.
class Browser::Connection
{
public:
    Connection()
        : commands_(OpenFifo("commands")), replies_(OpenFifo("replies")),
          chromium_(folder_, CommandLine(), {{"HOME", folder_.path()}, {"TMPDIR", folder_.path()}})
    {
        const Json target = Call("Target.createTarget", {{"url", "about:blank"}});

        session_ = Call("Target.attachToTarget",
                        {{"targetId", target["targetId"]}, {"flatten", true}})["sessionId"];
        for (const std::string domain : {"Page", "Runtime", "Network", "Log"})
            Call(domain + ".enable", Json::object());
        Call("Page.setLifecycleEventsEnabled", {{"enabled", true}});
        Call("Emulation.setFocusEmulationEnabled", {{"enabled", true}});
    }

    ~Connection()
    {
        close(commands_);
        close(replies_);
    }

    Connection(const Connection &) = delete;
    Connection &operator=(const Connection &) = delete;

    Json Call(const std::string &method, const Json &parameters)
    {
        Json command = {{"id", ++last_id_}, {"method", method}, {"params", parameters}};

        if (!session_.empty())
            command["sessionId"] = session_;
        const std::string bytes = command.dump() + '\0';
        if (write(commands_, bytes.data(), bytes.size()) != static_cast<ssize_t>(bytes.size()))
            throw std::runtime_error("cannot write to chromium");
        for (;;) {
            const Json message = Receive();

            if (message.contains("error"))
                throw std::runtime_error(method + ": " + message.dump());
            if (message.value("id", 0) == last_id_)
                return message["result"];
        }
    }

    void Navigate(const std::string &url)
    {
        requests.clear();
        problems.clear();
        const Json loader = Call("Page.navigate", {{"url", url}})["loaderId"];
        while (loaded_ != loader)
            Receive();
    }

    void Await(const std::function<void()> &leave)
    {
        const Json before = loaded_;

        leave();
        while (loaded_ == before)
            Receive();
    }

    std::vector<std::string> requests, problems;

private:
    // For reading and writing, so that this does not wait for the other end.
    int OpenFifo(const std::string &name) const
    {
        mkfifo((folder_ / name).c_str(), 0600);
        return open((folder_ / name).c_str(), O_RDWR | O_CLOEXEC);
    }

    static Command CommandLine()
    {
        Command command = {"sh",
                           "-c",
                           "exec chromium \"$@\" 3<commands 4>replies",
                           "sh",
                           "--headless",
                           "--remote-debugging-pipe",
                           "--user-data-dir=profile",
                           "--disable-gpu",
                           "--disable-dev-shm-usage",
                           "--no-first-run",
                           "--disable-features=BackForwardCache",
                           "--host-resolver-rules=MAP * ~NOTFOUND",
                           "--disable-background-networking",
                           "--disable-component-update",
                           "--disable-quic",
                           "--disable-sync"};

        if (geteuid() == 0)
            command.emplace_back("--no-sandbox"); // or it refuses to start
        return command;
    }

    Json Receive()
    {
        constexpr int kPatienceMs = 90000;

        while (unread_.find('\0') == std::string::npos) {
            pollfd ready = {replies_, POLLIN, 0};
            char bytes[1 << 16];
            const ssize_t size =
                poll(&ready, 1, kPatienceMs) == 1 ? read(replies_, bytes, sizeof bytes) : 0;

            if (size <= 0)
                throw std::runtime_error("chromium does not answer: " + chromium_.Wait(1).err);
            unread_.append(bytes, static_cast<size_t>(size));
        }
        Json message = Json::parse(unread_.c_str());
        unread_.erase(0, unread_.find('\0') + 1);
        Note(message.value("method", ""), message.value("params", Json()));
        return message;
    }

    void Note(const std::string &event, const Json &details)
    {
        if (event == "Page.lifecycleEvent" && details["name"] == "load")
            loaded_ = details["loaderId"];
        else if (event == "Network.requestWillBeSent")
            requests.push_back(details["request"]["url"]);
        else if (event == "Runtime.exceptionThrown" || event == "Page.javascriptDialogOpening" ||
                 (event == "Log.entryAdded" && details["entry"]["level"] == "error"))
            problems.push_back(details.dump());
    }

    Folder folder_;
    int commands_, replies_;
    Process chromium_;
    std::string session_, unread_;
    int last_id_ = 0;
    Json loaded_; // the loader of the last document that loaded
};

Browser::Browser() : connection_(std::make_unique<Connection>()) {}

Browser::~Browser() = default;

void Browser::Open(const std::string &path)
{
    Await([&] { connection_->Navigate("file://" + path); });
}

void Browser::Await(const std::function<void()> &leave)
{
    connection_->Await(leave);
    Evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))");
}

std::string Browser::Evaluate(const std::string &expression)
{
    const Json reply = connection_->Call(
        "Runtime.evaluate",
        {{"expression", expression}, {"awaitPromise", true}, {"returnByValue", true}});

    if (reply.contains("exceptionDetails"))
        throw std::runtime_error(expression + ": " + reply["result"].dump());
    const Json value = reply["result"].value("value", Json());
    return value.is_string() ? value.get<std::string>() : value.dump();
}

void Browser::MoveTo(Point point)
{
    connection_->Call("Input.dispatchMouseEvent",
                      {{"type", "mouseMoved"}, {"x", point.x}, {"y", point.y}});
}

void Browser::Click(Point point)
{
    for (const char *type : {"mousePressed", "mouseReleased"})
        connection_->Call("Input.dispatchMouseEvent", {{"type", type},
                                                       {"x", point.x},
                                                       {"y", point.y},
                                                       {"button", "left"},
                                                       {"clickCount", 1}});
}

void Browser::Drag(Point from, Point to)
{
    for (const auto &[type, point] :
         {std::pair("mousePressed", from), {"mouseMoved", to}, {"mouseReleased", to}})
        connection_->Call("Input.dispatchMouseEvent", {{"type", type},
                                                       {"x", point.x},
                                                       {"y", point.y},
                                                       {"button", "left"},
                                                       {"clickCount", 1}});
}

void Browser::Tap(Point point)
{
    connection_->Call(
        "Input.dispatchTouchEvent",
        {{"type", "touchStart"}, {"touchPoints", Json::array({{{"x", point.x}, {"y", point.y}}})}});
    connection_->Call("Input.dispatchTouchEvent",
                      {{"type", "touchEnd"}, {"touchPoints", Json::array()}});
}

void Browser::Type(const std::string &text)
{
    connection_->Call("Input.insertText", {{"text", text}});
}

void Browser::Press(const std::string &key)
{
    static const std::map<std::string, int> codes = {
        {"Backspace", 8},  {"Tab", 9},      {"Enter", 13},      {"Escape", 27},
        {"ArrowLeft", 37}, {"ArrowUp", 38}, {"ArrowRight", 39}, {"ArrowDown", 40}};
    const bool is_character = key.size() == 1;
    Json event = {{"type", "keyDown"},
                  {"key", key},
                  {"windowsVirtualKeyCode", is_character ? 0 : codes.at(key)}};

    if (is_character || key == "Enter")
        event["text"] = is_character ? key : "\r";
    connection_->Call("Input.dispatchKeyEvent", event);
    event["type"] = "keyUp";
    connection_->Call("Input.dispatchKeyEvent", event);
}

void Browser::Resize(int width, int height)
{
    connection_->Call(
        "Emulation.setDeviceMetricsOverride",
        {{"width", width}, {"height", height}, {"deviceScaleFactor", 1}, {"mobile", false}});
}

void Browser::Prefer(const std::string &color_scheme, bool motion)
{
    const Json colors = {{"name", "prefers-color-scheme"}, {"value", color_scheme}};
    const Json stillness = {{"name", "prefers-reduced-motion"}, {"value", motion ? "" : "reduce"}};

    connection_->Call("Emulation.setEmulatedMedia", {{"features", {colors, stillness}}});
}

const std::vector<std::string> &Browser::requests() const
{
    return connection_->requests;
}

const std::vector<std::string> &Browser::problems() const
{
    return connection_->problems;
}
