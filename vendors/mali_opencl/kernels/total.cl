/* Finishes a convolution that ran in parts. Their sums are [part][pixel][tile of channels]. */

KERNEL(total, MaliConv) {
    const int channels = p->window.channels;
    const int tiles = divide_up(channels, LANES);
    const int channel = id % tiles * LANES;
    Values sum = 0;
    for (int part = 0; part < p->parts; part++) {
        sum += ((global const Values *)first)[part * p->window.pixels * tiles + id];
    }
    scatter(result + id / tiles * channels + channel, 1, channels - channel,
            finish_channels(sum, p, table, channel));
}
