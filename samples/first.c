#include <pmcsdk/pmcsdk.h>
#include <stdio.h>

int main(void)
{
    if (pmcsdk_start(NULL) != 0)
        (void)fprintf(stderr, "not profiling: %s\n", pmcsdk_last_error());
    for (volatile long sum = 0; sum < 300000000;) {
        PMC_SCOPE("count");
        for (int i = 0; i < 1000000; i++)
            sum = sum + 1;
    }
    return pmcsdk_dump("-") != 0;
}
