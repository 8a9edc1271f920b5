// Draws a scene's triangles with WebGL.

import { fitCanvas } from "./elements.js";
import { showWarning } from "./messages.js";

const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec2 position;
layout(location = 1) in vec4 color;
uniform vec2 size;
out vec4 tint;
void main() {
  gl_Position = vec4(2.0 * position / size, 0.0, 1.0);
  tint = color;
}`;

const FRAGMENT_SHADER = `#version 300 es
precision mediump float;
in vec4 tint;
out vec4 pixel;
void main() {
  pixel = tint;
}`;

/** The shaders and buffers of one context. They go with it, if the browser takes it away. */
class Renderer {
  #gl;
  #size;
  #positions;
  #colors;

  /** @param {WebGL2RenderingContext} gl */
  constructor(gl) {
    const program = gl.createProgram();
    addShader(gl, program, gl.VERTEX_SHADER, VERTEX_SHADER);
    addShader(gl, program, gl.FRAGMENT_SHADER, FRAGMENT_SHADER);
    gl.linkProgram(program);
    gl.useProgram(program);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
    gl.clearColor(13 / 255, 17 / 255, 25 / 255, 1);

    this.#gl = gl;
    this.#size = gl.getUniformLocation(program, "size");
    this.#positions = addAttribute(gl, 0, 2, gl.FLOAT);
    this.#colors = addAttribute(gl, 1, 4, gl.UNSIGNED_BYTE);
  }

  /**
   * @param {{width: number, height: number}} size
   * @param {Float32Array} positions
   * @param {Uint8Array} colors
   * @param {Uint32Array} triangles
   */
  draw(size, positions, colors, triangles) {
    const gl = this.#gl;
    gl.viewport(0, 0, gl.drawingBufferWidth, gl.drawingBufferHeight);
    gl.uniform2f(this.#size, size.width, size.height);
    gl.bindBuffer(gl.ARRAY_BUFFER, this.#positions);
    gl.bufferData(gl.ARRAY_BUFFER, positions, gl.STREAM_DRAW);
    gl.bindBuffer(gl.ARRAY_BUFFER, this.#colors);
    gl.bufferData(gl.ARRAY_BUFFER, colors, gl.STREAM_DRAW);
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, triangles, gl.STREAM_DRAW);
    gl.clear(gl.COLOR_BUFFER_BIT);
    gl.drawElements(gl.TRIANGLES, triangles.length, gl.UNSIGNED_INT, 0);
  }
}

/**
 * @param {WebGL2RenderingContext} gl
 * @param {WebGLProgram} program
 * @param {number} type
 * @param {string} source
 */
function addShader(gl, program, type, source) {
  const shader = gl.createShader(type);
  // There is none while the context is lost.
  if (shader) {
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
}

/**
 * @param {WebGL2RenderingContext} gl
 * @param {number} location
 * @param {number} count The numbers for each vertex. Bytes are read as parts of 255.
 * @param {number} type
 * @returns {WebGLBuffer}
 */
function addAttribute(gl, location, count, type) {
  const buffer = gl.createBuffer();
  gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
  gl.enableVertexAttribArray(location);
  gl.vertexAttribPointer(location, count, type, true, 0, 0);
  return buffer;
}

/** The canvas that shows the scene. */
export class Stage {
  #canvas;
  #size = { width: 1, height: 1 };
  /** @type {Renderer | undefined} */
  #renderer;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
    const gl = canvas.getContext("webgl2", { alpha: false, depth: false });
    if (!gl) {
      return;
    }
    this.#renderer = new Renderer(gl);
    // Without this the browser would not give the context back.
    canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    canvas.addEventListener("webglcontextrestored", () => {
      this.#renderer = new Renderer(gl);
    });
  }

  /**
   * @param {import("./wasm/throng_web.js").Run} run
   * @param {boolean} showsAll
   */
  show(run, showsAll) {
    if (!this.#renderer) {
      showWarning("this browser has no WebGL 2, so the scene runs without a picture");
      return;
    }
    this.#size = fitCanvas(this.#canvas);
    run.draw(this, this.#size.width, this.#size.height, showsAll);
  }

  /**
   * The run calls this from `draw`.
   * @param {Float32Array} positions
   * @param {Uint8Array} colors
   * @param {Uint32Array} triangles
   */
  paint(positions, colors, triangles) {
    this.#renderer?.draw(this.#size, positions, colors, triangles);
  }
}
