/* Built once per fruit. The names are equally long, so the plugins are laid out alike, and one is
 * loaded just where the other was. */
#define PASTE(a, b) a##b
#define NAMED(prefix, fruit) PASTE(prefix, fruit)

void run_plugin(long rounds);

__attribute__((noinline)) static void NAMED(peel_, FRUIT)(long rounds)
{
    for (volatile long left = rounds; left > 0;)
        left = left - 1;
}

void run_plugin(long rounds)
{
    NAMED(peel_, FRUIT)(rounds);
}
