/* `decode_weights FILE...` prints a line for each compressed weight stream: its weights, or why it
 * is refused. */
#include "ethos_u_sim/npu/weight_stream.h"
#include "support.h"

enum { CAPACITY = 1 << 17 };

int main(int count, char **arguments) {
    int16_t *weights = malloc(CAPACITY * sizeof *weights);
    CHECK(weights);
    for (int i = 1; i < count; i++) {
        SpliceError error = {""};
        size_t size;
        size_t decoded = 0;
        uint8_t *stream = read_file(arguments[i], &size);
        if (ethos_decode_weights((EthosBytes){stream, size}, weights, CAPACITY, &decoded, &error)) {
            printf("refused: %s", error.message);
        }
        for (size_t j = 0; j < decoded; j++) {
            printf("%d ", weights[j]);
        }
        puts("");
        free(stream);
    }
    free(weights);
    return 0;
}
