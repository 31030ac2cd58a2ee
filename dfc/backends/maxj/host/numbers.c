/* Between decimal text and the design's number formats. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

typedef unsigned __int128 Bits;

/* Whether a long double holds every value of the format. */
static bool has_decimals(Field format) {
    return format.kind == FLOAT ? format.width - format.fraction < 15 : format.width <= 64;
}

static const char *parse_pattern(const char *digits, Field format, uint64_t *words) {
    size_t count = strlen(digits);
    if (count == 0 || strspn(digits, "0123456789abcdefABCDEF") != count)
        return "is not hexadecimal";
    for (size_t bit = 0; bit < 4 * count; bit++) {
        char digit[] = {digits[count - 1 - bit / 4], 0};
        if (strtol(digit, NULL, 16) >> bit % 4 & 1) {
            if (bit >= (size_t)format.width)
                return "has too many bits";
            words[bit / 64] |= (uint64_t)1 << bit % 64;
        }
    }
    return NULL;
}

static const char *encode_float(long double number, Field format, Bits *bits) {
    int top = (1 << (format.width - format.fraction)) - 1, exponent;
    Bits hidden = (Bits)1 << (format.fraction - 1), infinity = top * hidden;
    if (!isfinite(number)) {
        *bits = isnan(number) ? infinity | hidden / 2 : infinity;
    } else {
        Bits mantissa = rintl(ldexpl(frexpl(fabsl(number), &exponent), format.fraction));
        __int128 size = (__int128)(exponent + top / 2 - 2) * (__int128)hidden + (__int128)mantissa;
        *bits = number == 0 || size < (__int128)hidden ? 0 : (Bits)size;
        if (*bits >= infinity)
            return "overflows its format";
    }
    *bits |= (Bits)(signbit(number) && !isnan(number)) << (format.width - 1);
    return NULL;
}

static const char *encode_fixed(long double number, Field format, Bits *bits) {
    long double units = rintl(ldexpl(number, format.fraction));
    long double end = ldexpl(1, format.width - (format.kind == SIGNED));
    if (!(units < end && units >= (format.kind == SIGNED ? -end : 0)))
        return "does not fit its format";
    if (format.fraction == 0 && units != number)
        return "is not a whole number";
    *bits = (Bits)(__int128)units & (((Bits)1 << format.width) - 1);
    return NULL;
}

const char *parse_number(const char *text, Field format, uint64_t words[MAX_WORDS]) {
    memset(words, 0, (format.width + 63) / 64 * sizeof *words);
    if (strncmp(text, "0x", 2) == 0)
        return parse_pattern(text + 2, format, words);
    char *end;
    long double number = strtold(text, &end);
    if (*end || end == text || strpbrk(text, "xX"))
        return "is not a number";
    if (!has_decimals(format))
        return "is for a very wide format, so give its bits, as 0x...";
    Bits bits = 0;
    const char *fault = (format.kind == FLOAT ? encode_float : encode_fixed)(number, format, &bits);
    words[0] = (uint64_t)bits;
    words[1] = (uint64_t)(bits >> 64);
    return fault;
}

static long double decode(Bits bits, Field format) {
    bool negative = format.kind != UNSIGNED && bits >> (format.width - 1);
    if (format.kind != FLOAT)
        return ldexpl((long double)bits - (negative ? ldexpl(1, format.width) : 0), -format.fraction);
    int top = (1 << (format.width - format.fraction)) - 1;
    Bits hidden = (Bits)1 << (format.fraction - 1), fraction = bits % hidden;
    int biased = bits / hidden & top;
    if (biased == top && fraction)
        return NAN;
    long double size = ldexpl(hidden + fraction, biased - top / 2 - format.fraction + 1);
    size = biased == 0 ? 0 : biased == top ? INFINITY : size;
    return negative ? -size : size;
}

void print_number(const uint64_t *words, Field format, bool as_bits) {
    int last = (format.width - 1) / 64;
    if (as_bits || !has_decimals(format)) {
        printf(" 0x%" PRIx64, words[last]);
        while (last--)
            printf("%016" PRIx64, words[last]);
        return;
    }
    /* Enough digits to give the same bits when they are read again. */
    int digits = (format.kind == FLOAT ? format.fraction : format.width) * 0.30103 + 2;
    printf(" %.*Lg", digits, decode((last ? (Bits)words[1] << 64 : 0) | words[0], format));
}
