"""Tells the build where fetch.sh puts each port's libraries."""

def _ports_cache(ctx):
    cache = ctx.os.environ.get("XDG_CACHE_HOME") or ctx.os.environ.get("HOME", "") + "/.cache"
    ctx.file("BUILD")
    ctx.file("path.bzl", "PORTS_CACHE = %r\n" % (cache + "/pmcsdk/ports"))

ports_cache = repository_rule(
    implementation = _ports_cache,
    environ = ["HOME", "XDG_CACHE_HOME"],
)
