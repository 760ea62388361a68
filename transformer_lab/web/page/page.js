// The page's one script. scripts.py puts a file, or the constants, in the
// place of each name that follows a dollar sign.
(() => {
"use strict";
$constants
$widget
const [drawAttention, piece, thumbnail] = (() => {
$attention
return [draw, piece, thumbnail];
})();
const drawBeam = (() => {
$beam
return draw;
})();
$engine
$box
$translate
$vectors
$stages
$follow
if (stage("translate")) mountTranslator(stage("translate"));
if (stage("sentence")) mountFollower(stage("sentence"));
})();
