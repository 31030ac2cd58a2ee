// Stands in for libftdi under the real openFPGALoader: an FT2232H wired to a 7-series JTAG port.
// IDCODE gives the device, in hexadecimal. What is shifted into its configuration register goes to
// the file named by CONFIGURATION.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RESET, IDLE, SELECT_DR, CAPTURE_DR, SHIFT_DR, EXIT1_DR, PAUSE_DR, EXIT2_DR, UPDATE_DR,
       SELECT_IR, CAPTURE_IR, SHIFT_IR, EXIT1_IR, PAUSE_IR, EXIT2_IR, UPDATE_IR };
static const int NEXT[][2] = {  // IEEE 1149.1's controller, by state and TMS
    {IDLE, RESET}, {IDLE, SELECT_DR}, {CAPTURE_DR, SELECT_IR}, {SHIFT_DR, EXIT1_DR},
    {SHIFT_DR, EXIT1_DR}, {PAUSE_DR, UPDATE_DR}, {PAUSE_DR, EXIT2_DR}, {SHIFT_DR, UPDATE_DR},
    {IDLE, SELECT_DR}, {CAPTURE_IR, RESET}, {SHIFT_IR, EXIT1_IR}, {SHIFT_IR, EXIT1_IR},
    {PAUSE_IR, UPDATE_IR}, {PAUSE_IR, EXIT2_IR}, {SHIFT_IR, UPDATE_IR}, {IDLE, SELECT_DR}};
enum { CFG_IN = 0x05, IDCODE = 0x09, DONE_AND_INIT = 0x35, QUEUE = 1 << 20 };

static int state, tms, instruction = IDCODE, requested, answered, configured;
static uint32_t shifted;
static uint8_t requests[QUEUE], answers[QUEUE];
static FILE *configuration;

static int clock_once(int tdi) {
    int tdo = shifted & 1;
    if (state == RESET) instruction = IDCODE;
    if (state == CAPTURE_DR) shifted = strtoul(getenv("IDCODE"), NULL, 16);
    if (state == CAPTURE_IR) shifted = DONE_AND_INIT;
    if (state == SHIFT_DR) shifted = shifted >> 1 | (uint32_t)tdi << 31;
    if (state == SHIFT_IR) shifted = shifted >> 1 | tdi << 5;
    if (state == UPDATE_IR) instruction = shifted;
    if (state == SHIFT_DR && instruction == CFG_IN) {  // it takes the highest bit first
        configured = (configured ? configured : 1) << 1 | tdi;
        if (configured >> 8) fputc(configured, configuration), configured = 0;
    }
    state = NEXT[state][tms];
    return tdo;
}

// Carries out one MPSSE command if all of it has come, and gives its length.
static int carry_out(const uint8_t *at, int available) {
    int op = at[0], in_bits = op & 0x02, to_tms = op & 0x40, writes = op & 0x50;
    if (op >= 0x80) {
        int length = op == 0x80 || op == 0x82 || op == 0x86 || op == 0x8f ? 3 : op == 0x8e ? 2 : 1;
        if (op == 0x81 || op == 0x83) answers[answered++] = 0;
        return available < length ? 0 : length;
    }
    int header = in_bits ? 2 : 3;
    if (available < header) return 0;
    int bytes = in_bits ? 1 : at[1] + 256 * at[2] + 1, length = header + (writes ? bytes : 0);
    if (available < length) return 0;
    for (int i = 0; i < bytes; i++) {
        int given = writes ? at[header + i] : 0, got = 0;
        for (int bit = 0; bit < (in_bits ? at[1] + 1 : 8); bit++) {
            if (to_tms) tms = given >> bit & 1;
            got = got >> 1 | clock_once(given >> (to_tms ? 7 : bit) & 1) << 7;
        }
        if (op & 0x20) answers[answered++] = got;
    }
    return length;
}

int ftdi_write_data(void *context, const uint8_t *data, int size) {
    memcpy(requests + requested, data, size);
    requested += size;
    for (int n; requested && (n = carry_out(requests, requested));)
        memmove(requests, requests + n, requested -= n);
    return size;
}

int ftdi_read_data(void *context, uint8_t *data, int size) {
    size = size < answered ? size : answered;
    memcpy(data, answers, size);
    memmove(answers, answers + size, answered -= size);
    return size;
}

void *ftdi_new(void) {
    static int context[64];  // only its packet size is read, wherever that lies
    for (int i = 0; i < 64; i++) context[i] = 512;
    configuration = fopen(getenv("CONFIGURATION"), "w");
    return context;
}

// Everything else that would reach USB, or wait.
#define GIVES(value, name) long name() { return value; }
GIVES(0, ftdi_set_interface) GIVES(0, ftdi_usb_open_desc_index) GIVES(0, ftdi_usb_open)
GIVES(0, ftdi_set_baudrate) GIVES(0, ftdi_set_bitmode) GIVES(0, ftdi_set_latency_timer)
GIVES(0, ftdi_usb_reset) GIVES(0, ftdi_tciflush) GIVES(0, ftdi_tcoflush) GIVES(0, ftdi_tcioflush)
GIVES(0, ftdi_read_data_set_chunksize) GIVES(0, ftdi_write_data_set_chunksize)
GIVES(0, ftdi_usb_close) GIVES(0, ftdi_free) GIVES(1, libusb_get_device)
GIVES(0, libusb_get_device_descriptor) GIVES(0, libusb_get_string_descriptor_ascii) GIVES(0, usleep)
