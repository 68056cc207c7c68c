// Answers while the request is still arriving.
export default {
  /** @param {Request} request */
  fetch(request) {
    const upper = new TransformStream({
      /** @param {string} text */
      transform(text, output) {
        output.enqueue(text.toUpperCase());
      },
    });
    return new Response(
      request.body
        ?.pipeThrough(new TextDecoderStream())
        .pipeThrough(upper)
        .pipeThrough(new TextEncoderStream()),
    );
  },
};
