// A model of your own: convolutions, and then self-attention in place of the GRU.
// sedfleet train examples/attention.yaml --model-file examples/attention.mjs --data DIR --out DIR
// B: clips; T: frames; C: channels; H: heads.

/** @param {import('sedfleet').ModelKit} kit */
export default function ({ tf, z, layers, registerModel }) {
  const { convNorm, convolutionStack, gelu, linear } = layers;

  function layerNorm(x) {
    const { mean, variance } = tf.moments(x, -1, true);
    return x.sub(mean).mul(variance.add(1e-5).rsqrt());
  }

  /** [B, T, C] to the same. */
  function selfAttention(pass, name, x, heads, headWidth) {
    const [clips, frames, channels] = x.shape;
    // Each [B, H, T, headWidth].
    const [query, key, value] = ['query', 'key', 'value'].map((part) =>
      linear(pass, `${name}.${part}`, x, heads * headWidth)
        .reshape([clips, frames, heads, headWidth])
        .transpose([0, 2, 1, 3]),
    );
    const weights = tf.softmax(tf.matMul(query, key, false, true).mul(headWidth ** -0.5));
    const mixed = tf.matMul(weights, value).transpose([0, 2, 1, 3]).reshape([clips, frames, -1]);
    return linear(pass, `${name}.out`, mixed, channels);
  }

  registerModel('custom/attention', {
    settings: {
      blocks: z.int().min(1).max(12).default(1),
      heads: z.int().min(1).max(16).default(2),
      headWidth: z.int().min(1).max(256).default(16),
    },
    build: (model, classes) => (pass, input) => {
      const { blocks, heads, headWidth } = model.settings;
      let x = convolutionStack(input, model, (name, image, width, pool) =>
        pool(pass.dropout(gelu(convNorm(pass, name, image, width)), model.dropout)),
      );
      for (let block = 0; block < blocks; block++) {
        x = x.add(
          pass.dropout(selfAttention(pass, `attention${block}`, layerNorm(x), heads, headWidth), model.dropout),
        );
      }
      const frames = linear(pass, 'classifier', layerNorm(x), classes).sigmoid();
      // Linear softmax pooling: each frame counts by its own probability.
      return { frames, clips: frames.square().sum(1).div(frames.sum(1).add(1e-7)) };
    },
  });
}
