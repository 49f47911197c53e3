#include <pmcsdk/pmcsdk.h>

int main(void)
{
    pmcsdk_start(NULL);
    for (volatile long sum = 0; sum < 300000000;) {
        PMC_SCOPE("count");
        for (int i = 0; i < 1000000; i++)
            sum = sum + 1;
    }
    return pmcsdk_dump("-");
}
